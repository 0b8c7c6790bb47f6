#!/usr/bin/env bash
# Usage: bin/singa-console.sh list | view ID | kill ID
#
# Shows the running jobs or one job's processes, or kills those.
set -euo pipefail
# shellcheck source=bin/singa-env.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/singa-env.sh"

[[ ${2-0} =~ ^[0-9]+$ ]] || fail 2 "\"$2\" is not a job's ID; \"$0 list\" shows them"
case ${1-}/$# in
  list/1) console list ;;
  view/2) console view -singa_job "$2" ;;
  kill/2) console killall -singa_job "$2" ;;
  *) fail 2 "usage: $0 list | view ID | kill ID" ;;
esac
