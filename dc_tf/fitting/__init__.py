"""Cutting a mesh, closing it, and fitting a part to its neighbours. Nothing here imports TensorFlow."""
