"""Checked mode and printf: instrumenting a shader, its shadow memory, and its report."""
