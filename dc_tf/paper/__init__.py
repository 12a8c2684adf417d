"""Decomposer-Composer as Dubrovina et al. (2019) describe it, in stock Keras layers."""
