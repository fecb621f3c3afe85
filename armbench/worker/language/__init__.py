"""The seam of an adapter for language models, and the comparing of its logits."""
