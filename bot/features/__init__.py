"""One folder for each thing that users can name. Each offers a `Feature`."""
