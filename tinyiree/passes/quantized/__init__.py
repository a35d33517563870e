"""Quantized programs as integer arithmetic."""
