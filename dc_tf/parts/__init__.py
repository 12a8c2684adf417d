"""Our method, the `fast` preset: segment first, then code each part in its own box."""
