"""All that runs on the board.

This package is sent as source to an interpreter that may lack armbench. It keeps to Python 3.8, imports only itself
(relatively), and loads NumPy and a runtime only when asked to.
"""
