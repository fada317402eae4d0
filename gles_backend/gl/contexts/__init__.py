"""Opening a context without a window, and the thread that owns it."""
