"""OpenCL."""
