"""What Hypothesis draws: histories, and the names, texts, queries and filters in them."""
