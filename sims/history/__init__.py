"""A company's own history: replayed, fitted and projected."""
