"""One network that labels the surface points of all sixteen categories."""
