"""The note itself: its blocks, their Markdown, and its revisions."""
