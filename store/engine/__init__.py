"""The databases themselves: connections, transactions, column kinds, the schema and copies."""
