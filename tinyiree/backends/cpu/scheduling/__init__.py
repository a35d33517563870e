"""Runs a task graph on the CPU's cores.

`scheduler.py` is the native loop, and `tables.py` has the records that it reads. `execution.py`
binds those to memory, and `workers.py` keeps the threads. The other files are their plumbing.
"""
