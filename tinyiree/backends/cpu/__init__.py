"""From a Python function to machine code, for the kernels and for the runtime's own loop.

`frontend.py` has Numba turn the function into LLVM IR, `objects.py` optimizes, assembles and loads
it, and `cache.py` keeps the result on disk. Only the first imports Numba, and only on a miss.
"""
