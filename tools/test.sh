#!/usr/bin/env bash
# Sets everything up, then runs the linters, the type checker and the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
# Only tests outside the default suite, which -m selects, need the other packages.
if [[ " $*" == *" -m"* ]]; then prepare slow; else prepare test; fi
install_system_packages gcc libc6-dev libegl-dev libgles-dev  # for the exports
cd "$root"
ruff check .
ruff format --check .
lint-imports --no-cache
mypy
# The tests spend their time compiling shaders, which llvmpipe does sooner without optimizing.
GALLIVM_PERF=${GALLIVM_PERF-nopt} pytest --quiet --numprocesses auto "$@"
