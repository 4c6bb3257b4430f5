"""Runs steps on a store and records what happened. Nothing here judges."""
