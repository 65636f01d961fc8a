"""The name under which revision 0007 imports the stemmer. A released migration is never edited."""

from store.search.words import stems

__all__ = ["stems"]
