"""This machine, another Python, or a board behind SSH: its workers, its facts and its set-up."""
