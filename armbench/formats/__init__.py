"""The graph to and from files."""
