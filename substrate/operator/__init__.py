"""What the operator does with a signed statement: checks it, logs it and carries it out."""
