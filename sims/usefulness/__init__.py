"""What sharing is worth: to a newcomer, and beside other ways to store memory."""
