"""What running a program means on any device. Nothing here knows about ops or passes.

`graph.py` is what the compiler hands over, and `stepping.py` runs it from Python. `buffers.py` and
`state.py` hold its memory. The CPU's own fast loop is in `backends/cpu/scheduling/`.
"""
