"""The browser editor. `design` and `session` hold its state, and need neither viser nor a browser."""
