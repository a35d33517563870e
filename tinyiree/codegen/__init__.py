"""From a dispatch to a kernel.

`lowering.py` walks the dispatch's tiles and asks `elements.py` for each result at that index. The
rules build a loop nest (`loops.py`, `nest.py`) whose indices know their ranges (`indices.py`).
`bounds.py` proves the nest safe, and `python_source.py` prints it. `generating.py` does all this
for a module, and ends in an `Executable`. `gpu/` adds what only a GPU needs, and can be skipped.
"""
