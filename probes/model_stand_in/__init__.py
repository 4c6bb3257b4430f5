"""An OpenAI-compatible API on loopback, which records what a store sends to its language model."""
