#!/usr/bin/env python3
"""`gles-backend run`, straight from a checkout."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    from gles_backend.cli.main import main

    sys.argv.insert(1, "run")
    sys.exit(main())
