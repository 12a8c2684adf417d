"""The browser editor: a thin layer over `editing`, and the designs that it saves."""
