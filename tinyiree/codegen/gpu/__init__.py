"""What a kernel needs only on a GPU, where a workgroup is many invocations.

`invocations.py` finds one invocation's points. `staging.py`, `trees.py` and `updates.py` build the
loops in which they work together. `plans.py` checks a plan first, and afterwards `barriers.py`
verifies the loop nest and `counting.py` measures it.
"""
