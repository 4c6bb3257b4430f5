"""The SimPy model: a world of tenants, the processes that they run, and the stores they use."""
