"""The reports of a simulation, a replayed history and a sweep."""
