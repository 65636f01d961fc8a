"""Each long conversation's running summary, which is written in the background."""
