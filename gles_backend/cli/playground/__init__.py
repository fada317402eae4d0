"""What `gles-backend run` does. trial.py reads top to bottom as one run."""
