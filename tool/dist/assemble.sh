#!/usr/bin/env bash
# Usage: tool/dist/assemble.sh BUILD_DIR FOLDER
#
# Makes the .deb and the wheel from a finished build, and puts them in FOLDER.
set -euo pipefail
build_dir=$(realpath -- "$1")
folder=$(realpath -m -- "$2")
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

tools=$(thirdparty/python-env.sh tool/dist/requirements.txt)/bin
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022

cpack --config "$build_dir/CPackConfig.cmake" -B "$stage" >/dev/null
SINGA_BUILD_DIR=$build_dir "$tools/pip" wheel --quiet --disable-pip-version-check \
  --no-build-isolation --no-deps --wheel-dir "$stage/plain" .
PATH=$tools:$PATH "$tools/python" tool/dist/portable_wheel.py "$stage"/plain/*.whl "$stage"

mkdir -p -- "$folder"
for package in "$stage"/*.{deb,whl}; do
  mv -- "$package" "$folder/"
  echo "$folder/${package##*/}"
done
