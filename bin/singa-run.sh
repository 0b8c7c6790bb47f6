#!/usr/bin/env bash
# Usage: bin/singa-run.sh [-exec PROGRAM] -conf FILE [SINGA_FLAG...]
#
# Runs a job on the hosts of conf/hostfile, restarts what is lost, and exits with
# its status.
set -euo pipefail
# shellcheck source=bin/singa-env.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/singa-env.sh"
# shellcheck source=bin/singa-ranks.sh
source "$SINGA_BIN/singa-ranks.sh"
# shellcheck source=bin/singa-recovery.sh
source "$SINGA_BIN/singa-recovery.sh"

program=./singa
flags=()     # For the program.
job_flags=() # Those among them that decide on the processes.

parse_arguments() {
  (($# > 0)) || fail 2 "usage: $0 [-exec PROGRAM] -conf FILE [SINGA_FLAG...]"
  local flag
  while (($# > 0)); do
    flag=${1/#--/-}
    case $flag in
      -exec=* | -conf=* | -override=*)
        set -- "${flag%%=*}" "${flag#*=}" "${@:2}"
        continue
        ;;
      -exec | -conf | -override) (($# > 1)) || fail 2 "$flag needs a value" ;;&
      -exec) program=$2 && shift ;;
      -conf)
        [[ -e $2 ]] || fail 2 "there is no job file \"$2\""
        job_flags+=(-conf "$(realpath -s -- "$2")") && shift
        ;;
      -override) job_flags+=(-override "$2") && shift ;;
      -test | -test=* | -check | -check=*) job_flags+=("$flag") ;;
      -singa_conf* | -singa_job* | -singa_rank* | -host | -host=*)
        fail 2 "this script sets ${flag%%=*} itself, from the files in $SINGA_CONF;" \
          "SINGA_CONF names another folder"
        ;;
      *) flags+=("$1") ;;
    esac
    shift
  done
  flags+=("${job_flags[@]}" -singa_conf "$SINGA_CONF/singa.conf")
}

# Notes the job's hosts and, once they have had time to start, its processes.
record_job() {
  local folder
  folder=$SINGA_LOG/job-info/job-$job_id-$(date +%Y%m%d-%H%M%S)
  if ! mkdir -p -- "$folder"; then
    warn "going on without a record of the job; log_dir in singa.conf says where it goes"
    return
  fi
  echo "Record job information to $folder"
  echo "$job_hosts" >"$folder/job.hosts" || return 0
  # The pipe closes when this script ends.
  # shellcheck disable=SC2034
  exec {recorder}> >(
    exec >/dev/null 2>&1
    read -r -t 2 || (($? <= 128)) || console view -singa_job "$job_id" >"$folder/job.pids"
  )
}

# Usage: launch_rank RANK RESTART_CONTEXT
launch_rank() {
  local host=${hosts[$1]} command=("$program" "${flags[@]}" -singa_job "$job_id" -singa_rank "$1")
  if [[ $host == localhost ]]; then
    echo "Executing : ${command[*]}" || true
  else
    command+=(-host "$host")
    echo "Executing @ $host : ${command[*]}" || true
  fi
  start_rank "$1" "$timeout_s" "$job_key" "$2" "${command[@]}"
}

parse_arguments "$@"
cd -- "$SINGA_HOME"
job_hosts=$(console genhost "${job_flags[@]}")
timeout_s=$(console gettimeout "${job_flags[@]}")
recovery=$(console getrecovery "${job_flags[@]}")
{ read -r max_restarts && read -r worker_ranks && read -r -a restart_groups; } <<<"$recovery"
mapfile -t hosts <<<"$job_hosts"
job_key=$(head -c 32 /dev/urandom | base64)
if grep -qx localhost <<<"$job_hosts" && ! command -v -- "$program" >/dev/null; then
  fail 2 "-exec names \"$program\", which is not a program; a relative path starts at $SINGA_HOME"
fi
if grep -qvx localhost <<<"$job_hosts"; then
  job_id=$(console create)
elif ! job_id=$(timeout 1.5 "${SINGA_CONSOLE[@]}" create 2>/dev/null); then
  warn "warning: got no job ID from ZooKeeper or the local counter; singa starts the job itself"
  exec "$program" "${flags[@]}"
fi
echo "Unique JOB_ID is $job_id"
record_job

# From here on this shell must expand no $(...), <(...) or >(...): bash 5.2 dies of
# a syntax error if a trapped signal comes while it parses one.
# A background process ignores SIGINT until it sets a handler, so SIGTERM it is.
trap 'stopped_by=129; signal_ranks TERM' HUP
trap 'stopped_by=130; signal_ranks TERM' INT
trap 'stopped_by=138; signal_ranks TERM' USR1
trap 'stopped_by=143; signal_ranks TERM' TERM
trap : PIPE

start_group 0
status=0
await_ranks || status=$?
# ZooKeeper would go on listing killed ranks until their sessions expire.
((status == 0 && restarts == 0)) ||
  SINGA_JOB_KEY=$job_key timeout 1.5 "${SINGA_CONSOLE[@]}" remove -singa_job "$job_id" 2>/dev/null || true
((status < 128)) || status=${stopped_by:-$status}
exit "$status"
