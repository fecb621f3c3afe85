"""A sweep: its rows, the race between them, their quality, and the choice."""
