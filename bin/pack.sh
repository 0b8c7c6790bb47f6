#!/usr/bin/env bash
# Usage: bin/pack.sh [FOLDER]
#
# Builds singa and packs it, with its libraries and checks, for a machine that
# has only NVIDIA's libraries. FOLDER is build/pack by default.
set -euo pipefail
if (($# > 1)) || [[ ${1-} == -* ]]; then
  echo "Usage: bin/pack.sh [FOLDER]" >&2
  exit 2
fi
folder=${1:+$(realpath -m -- "$1")}
cd "$(dirname "${BASH_SOURCE[0]}")/.."
build_dir=${SINGA_BUILD_DIR:-build}

thirdparty/install.sh build test
SINGA_BUILD_TARGETS=all bin/build.sh
cmake -S . -B "$build_dir" --log-level=WARNING -DSINGA_TESTS=ON
cmake --build "$build_dir" --target device_test
tool/pack/assemble.sh "$build_dir" "${folder:-$build_dir/pack}"
