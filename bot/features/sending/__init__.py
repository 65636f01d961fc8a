"""Posting where someone asks: here, in another channel or thread, or by DM."""
