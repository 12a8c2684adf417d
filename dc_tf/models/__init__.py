"""Trained models: finding and loading one, and calling it on arrays."""
