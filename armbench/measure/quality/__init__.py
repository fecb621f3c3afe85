"""Scores a job's answers on a dataset."""
