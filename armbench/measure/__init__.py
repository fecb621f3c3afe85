"""Starts workers, schedules rounds, checks outputs and computes statistics."""
