"""The files that `train` saves."""
