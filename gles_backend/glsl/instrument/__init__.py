"""Rewriting a shader so that it reports on itself. shaders/private/watch.h is its other half."""
