#!/usr/bin/env bash
# Sets everything up, then runs `gles-backend demo` with the given arguments.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
prepare playground
exec gles-backend demo "$@"
