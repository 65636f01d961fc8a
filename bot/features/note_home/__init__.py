"""Asks the owners where the note and the rest of main's things may show, when that is in doubt."""
