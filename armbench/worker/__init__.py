"""The timing loop and the sensors, which run on the board.

This package is sent as source to an interpreter that may lack armbench. It keeps to Python 3.8, imports nothing else
of armbench, and loads NumPy and a runtime's adapter only when asked to.
"""
