"""A store in a PostgreSQL database, which several hosts may use at once."""
