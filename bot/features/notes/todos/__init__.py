"""The note's to-dos as tasks, with owners, dates and threads."""
