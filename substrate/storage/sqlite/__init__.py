"""A store as a folder with one SQLite file."""
