"""int8 with armbench's own scales, and the search for the layers that it must leave in floats."""
