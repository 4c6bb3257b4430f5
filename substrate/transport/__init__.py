"""HTTP between operators and witnesses, with limits on size, time and rate."""
