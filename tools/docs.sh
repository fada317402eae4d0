#!/usr/bin/env bash
# Sets everything up, then builds the manual as a site, in build/site or the folder that is given.
# Any warning fails it, such as a broken link or a public name that the reference lacks.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
prepare docs
site=${1:-$root/build/site}
# The source folder is the root, so that links to the README and the changelog work as on GitHub.
sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir "$root/docs" \
    --doctree-dir "$root/build/doctrees" "$root" "$site"
echo "Open $site/index.html"
