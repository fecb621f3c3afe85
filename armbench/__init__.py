"""Benchmark neural-network inference on Arm boards."""

__version__ = "0.1.0"
