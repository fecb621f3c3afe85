"""What every other folder leans on: errors, files, pictures, the cache, progress and the log."""
