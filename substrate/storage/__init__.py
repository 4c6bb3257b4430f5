"""Every query of the store, over the interface in database.py.

Queries and store logic are written once, for writers that run side by side. SQLite has one writer
at a time, so there the locks do nothing. Only the schema, connections, compaction and backup are
written twice, in sqlite/ and postgres/.

Texts stand beside the log and not in it, so that they can be erased. Vectors are keyed by embedder,
so that a store can hold two kinds while it changes from one to the other.
"""
