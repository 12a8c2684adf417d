"""The dc-tf command: one module per subcommand."""
