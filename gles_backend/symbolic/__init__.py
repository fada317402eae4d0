"""Symbolic numbers and sizes, with which one recording of a plan serves many values.

Layouts compute with them, so they lie below `tensor`. `runtime/recordings.py` creates them.
"""
