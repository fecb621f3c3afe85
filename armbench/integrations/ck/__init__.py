"""Collective Knowledge (CK)."""
