"""The choices for a GPU. For any other target, these passes change nothing.

A GPU's workgroup is a few hundred *invocations*, which run one kernel side by side. `plans.py`
gives each a small tile, as if it were a tiny CPU. That is correct, and slow. Three optional passes
then make the invocations work together: `coalesce_accesses.py`, `stage_operands.py` and
`reduce_in_trees.py`. They only change plans, which `codegen/gpu/` carries out.
"""
