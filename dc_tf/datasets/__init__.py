"""Data sets. Importing this package registers the TFDS builders."""
