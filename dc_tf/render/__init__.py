"""Pictures, sheets and training views, drawn in NumPy."""
