#!/usr/bin/env bash
# Usage: bin/build.sh [CMAKE_OPTION...]
#
# Installs what is missing and builds ./singa, its modules and the other
# programs, or only the CMake targets in $SINGA_BUILD_TARGETS. The objects go to
# build/, or to $SINGA_BUILD_DIR.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
build_dir=${SINGA_BUILD_DIR:-build}
read -ra targets <<<"${SINGA_BUILD_TARGETS:-all}"

# One compiler for each CPU, as far as each can have 1 GiB.
memory_kib=$(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo)
container_bytes=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
if [[ $container_bytes =~ ^[0-9]+$ ]] && ((container_bytes / 1024 < memory_kib)); then
  memory_kib=$((container_bytes / 1024))
fi
jobs=$((memory_kib >> 20))
((jobs <= $(nproc))) || jobs=$(nproc)
((jobs >= 1)) || jobs=1

thirdparty/install.sh build
cmake -S . -B "$build_dir" -G Ninja --log-level=WARNING \
  -DSINGA_TESTS=OFF -DSINGA_WERROR=OFF -DSINGA_ONLY_GPUS= "$@"
cmake --build "$build_dir" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$jobs}" \
  --target "${targets[@]}"
