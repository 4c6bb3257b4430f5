"""One tenant's audit, made from bundles alone."""
