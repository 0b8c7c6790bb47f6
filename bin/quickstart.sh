#!/usr/bin/env bash
# Usage: bin/quickstart.sh [SINGA_FLAG...]
#
# Installs what is missing, builds ./singa and trains a CNN on Fashion-MNIST. It
# builds only what this machine can use; bin/build.sh builds everything.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

thirdparty/install.sh build data
# Such as "86;90". Without a driver it is empty, and no CUDA module is built.
gpus=$(timeout 60 nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
  tr -d . | paste -sd ';') || gpus=
SINGA_BUILD_TARGETS=quickstart bin/build.sh -DSINGA_ONLY_GPUS="$gpus"
exec ./singa -conf examples/fashion-mnist/cnn.conf "$@"
