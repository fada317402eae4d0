"""What tools/stress.py runs."""
