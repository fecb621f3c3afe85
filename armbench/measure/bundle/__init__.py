"""The folder that a sweep ends in: what was timed, and all that is needed to run it the same way."""
