"""Contexts, devices, buffers and programs: the only code that talks to GL or EGL."""
