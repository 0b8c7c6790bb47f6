#!/usr/bin/env bash
# Usage: bin/dist.sh [FOLDER]
#
# Builds singa, and makes a .deb and a Python wheel in FOLDER, which is
# build/dist by default.
set -euo pipefail
if (($# > 1)) || [[ ${1-} == -* ]]; then
  echo "Usage: bin/dist.sh [FOLDER]" >&2
  exit 2
fi
root=$(dirname "${BASH_SOURCE[0]}")/..
build_dir=$(cd "$root" && realpath -m -- "${SINGA_BUILD_DIR:-build}")

"$root/thirdparty/install.sh" build dist
SINGA_BUILD_TARGETS=all "$root/bin/build.sh"
exec "$root/tool/dist/assemble.sh" "$build_dir" "${1:-$build_dir/dist}"
