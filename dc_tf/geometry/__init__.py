"""Frames, files, voxels, meshes and pictures. Nothing here imports TensorFlow."""
