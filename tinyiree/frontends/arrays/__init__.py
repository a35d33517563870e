"""What importers share: NumPy's functions and the layers of neural networks, built as StableHLO.

They work on the `Tensor` of `passes/decompose/notation.py`, whose operators broadcast. Nothing here
knows a framework, and nothing promotes element types, since each framework has its own rules.

An axis may be negative. Images are laid out as (batch, feature, *space), unless a name says not.
"""
