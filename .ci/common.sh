# shellcheck shell=bash
# What .ci/run and .ci/full share. They source it from the repository's root.

stage() { echo "=== $1 (after $SECONDS s)"; }

# Usage: build_in FOLDER TARGETS CMAKE_OPTION...
# Builds TARGETS in a folder of their own, which also gets the executables.
build_in() {
  local venv
  venv=$(thirdparty/python-env.sh test/requirements.txt)
  SINGA_BUILD_DIR=$1 SINGA_BUILD_TARGETS=$2 bin/build.sh -DSINGA_OUTPUT_DIR="$PWD/$1" \
    -DPython3_EXECUTABLE="$venv/bin/python" "${@:3}"
}

# Usage: build_with_asan TARGETS
build_with_asan() {
  build_in build-sanitize "$1" -DSINGA_TESTS=ON -DSINGA_SANITIZE=address,undefined
}

# shellcheck disable=SC2034 # The scripts use it.
run_tests=(ctest --output-on-failure --no-tests=error --parallel "$(nproc)" --test-dir)
