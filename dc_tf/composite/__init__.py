"""Decomposer-Composer (Dubrovina et al. 2019), written in keras.ops alone."""
