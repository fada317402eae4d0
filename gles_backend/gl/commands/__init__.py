"""Issuing, pacing and timing dispatches."""
