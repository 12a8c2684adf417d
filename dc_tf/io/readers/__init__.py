"""A reader for each format. They raise `InputError` with the cause alone, and `read_shape` names the file."""
