"""Records as a terminal, CSV, Markdown or HTML shows them."""
