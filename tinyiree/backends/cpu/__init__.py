"""The CPU back end: Numba and LLVM compile each kernel, and a native loop runs them on threads.

`native.py` is the back end itself, and `sanitizer.py` its twin that checks each access.
`building.py` takes a kernel to machine code: `frontend.py` and `tiles/` make LLVM IR of it, and
`objects.py` assembles and loads that, while `helpers.py` has other processes do the same.
`scheduling/` runs the task graph.

Numba is imported only when something is missing from the cache.
"""
