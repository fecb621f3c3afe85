"""Other people's benchmarking tools. Nothing below this folder knows of them."""
