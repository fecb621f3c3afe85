"""A few plain, frozen ops with shapes and lazy weights. Knows no file format and no runtime."""
