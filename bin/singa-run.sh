#!/usr/bin/env bash
# Usage: bin/singa-run.sh [-exec PROGRAM] -conf FILE [SINGA_FLAG...]
#
# Runs a job on the hosts of conf/hostfile, restarts what is lost, and exits with
# its status.
set -euo pipefail
# shellcheck source=bin/singa-env.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/singa-env.sh"

exec "$SINGA_HOME/singa" -console run "$@"
