"""Reads Word and PowerPoint files from their XML.

No library shows tracked changes, and those that number clauses or read charts each lose something
else, so these modules walk the XML themselves.
"""
