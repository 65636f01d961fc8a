"""Erasing what is older than the config's `retention`, while Roost runs."""
