"""What armbench knows of a language model, which never passes through the graph."""
