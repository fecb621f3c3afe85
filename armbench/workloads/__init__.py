"""What is timed: how a worker runs the model, and the named measurements that come of it."""
