"""Turns a TFLite file into the graph."""
