"""Reading and writing shapes, materials and archives. Nothing here imports TensorFlow."""
