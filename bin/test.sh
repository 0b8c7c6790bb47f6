#!/usr/bin/env bash
# Usage: bin/test.sh [CMAKE_OPTION...]
#
# Installs what is missing, builds ./singa and the tests, and runs every test
# but the long ones, which .ci/full runs.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

thirdparty/install.sh build data zookeeper dist test
thirdparty/unpack-sshd.sh
thirdparty/python-env.sh tool/dist/requirements.txt >/dev/null
venv=$(thirdparty/python-env.sh test/requirements.txt)
SINGA_BUILD_TARGETS=all bin/build.sh -DSINGA_TESTS=ON -DPython3_EXECUTABLE="$venv/bin/python" "$@"
ctest --test-dir "${SINGA_BUILD_DIR:-build}" --output-on-failure \
  --label-exclude '^long$' --no-tests=error --parallel "$(nproc)"
