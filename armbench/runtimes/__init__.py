"""One folder for each runtime, and what they all have in common."""
