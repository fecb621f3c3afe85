"""armbench's own OpenCL backend: kernels, and the planner that turns a graph into buffers and launches."""
