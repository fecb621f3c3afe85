"""Checks and scores language models, whose answers are logits."""
