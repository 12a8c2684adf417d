"""One training loop for every model, with its runs and checkpoints."""
