"""Ways in from JAX, PyTorch and TFLite. Each needs the extra of its name."""
