"""Binding named arguments to a program and planning its launch."""
