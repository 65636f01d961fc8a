"""From nothing to an answering bot: init, doctor and the welcome."""
