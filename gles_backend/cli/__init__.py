"""The `gles-backend` command."""
