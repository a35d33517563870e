"""Compiles the tile language: Numba types each tile, and these files emit LLVM vectors for it."""
