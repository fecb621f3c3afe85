"""Prepares jobs, schedules their workers, and turns timings into results."""
