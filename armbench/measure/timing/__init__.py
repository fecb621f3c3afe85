"""Times jobs in fresh processes, alone or in turns."""
