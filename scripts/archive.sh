#!/bin/bash
# archive.sh BUILD FILE: packs what install.sh installs, in a folder named qopt.
set -euo pipefail
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
"$(dirname "$0")/install.sh" "$1" "$stage/qopt"
tar --create --gzip --file "$2" --directory "$stage" qopt
