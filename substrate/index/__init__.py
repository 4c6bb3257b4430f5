"""Retrieval. The index is only a cache of the database, which authorises every hit again.

A visibility filter in Chroma costs time in proportion to the whole store, so the index has none. It
is split by audience: the engrams that have the same readers. A search visits the reader's audiences
and merges their best, so a large neighbour cannot crowd out a small tenant.
"""
