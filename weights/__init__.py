"""Trained weights that ship with armbench: a folder for each built-in model that has them."""
