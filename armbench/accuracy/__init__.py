"""Datasets and scoring."""
