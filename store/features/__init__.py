"""One module for each feature's tables and verbs."""
