# shellcheck shell=bash
# What the cluster scripts share. Sourcing it sets whichever of SINGA_BIN,
# SINGA_HOME, SINGA_CONF and SINGA_LOG are unset.

SINGA_BIN=$(realpath -ms -- "${SINGA_BIN:-$(dirname -- "${BASH_SOURCE[0]}")}")
SINGA_HOME=$(realpath -ms -- "${SINGA_HOME:-$SINGA_BIN/..}")
SINGA_CONF=$(realpath -ms -- "${SINGA_CONF:-$SINGA_HOME/conf}")

warn() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

# Usage: fail STATUS MESSAGE...
fail() {
  warn "error: ${*:2}"
  exit "$1"
}

# Usage: console COMMAND [FLAG...]
console() { "$SINGA_HOME/singa" -singa_conf "$SINGA_CONF/singa.conf" -console "$@"; }

if [[ ! -x $SINGA_HOME/singa ]]; then
  warn "error: there is no $SINGA_HOME/singa; build it with bin/build.sh"
  return 2
fi
SINGA_LOG=${SINGA_LOG:-$(console getlogdir)} || return
export SINGA_BIN SINGA_HOME SINGA_CONF SINGA_LOG
