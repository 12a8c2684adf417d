"""The first paper's experiments and metrics, which both validation and evaluation use."""
