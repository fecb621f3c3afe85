"""Kernels, and the planner that turns a graph into buffers and launches."""
