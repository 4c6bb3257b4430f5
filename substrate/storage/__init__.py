"""Every query of the store, over the interface in database.py."""
