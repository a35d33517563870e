"""Runs a task graph on the CPU's cores.

`execution.py` binds a graph to memory, as the records of `tables.py`. `scheduler.py` is the native
loop that runs it, and `workers.py` keeps the threads.
"""
