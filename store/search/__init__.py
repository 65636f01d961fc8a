"""Full-text search: the indexes, their words, and how results are found and scored."""
