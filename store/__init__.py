"""Tables, and transactions named by verbs. The only place with SQL."""
