"""What Pillow leaves undone in reading the files of pictures."""
