#!/usr/bin/env bash
# Usage: bin/quickstart.sh [SINGA_FLAG...]
#
# Installs what is missing, builds ./singa and trains a CNN on Fashion-MNIST.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

thirdparty/install.sh build data
bin/build.sh
exec ./singa -conf examples/fashion-mnist/cnn.conf "$@"
