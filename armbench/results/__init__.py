"""The result record, its store, and every view of it."""
