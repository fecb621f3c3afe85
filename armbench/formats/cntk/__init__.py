"""CNTK's configuration and network languages, which are only read."""
