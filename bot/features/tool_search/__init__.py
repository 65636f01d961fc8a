"""The two tools through which a model reaches those that are not in its view."""
