#!/usr/bin/env bash
# Sets everything up, then runs the linter, the type checker and the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
prepare test
cd "$root"
ruff check .
ruff format --check .
mypy
pytest --quiet --numprocesses auto "$@"
