# shellcheck shell=bash
# How singa-run.sh starts its ranks, hears from them and ends them.
#
# Each rank runs under a wrapper, a bash on its host. The wrapper's standard
# input is a control pipe from this script: it names signals to send, and when
# it closes, because this script or the connection is gone, the rank is ended.

shopt -s lastpipe # For start_rank.

hosts=() control_pipes=() watchers=() # By rank; a rank that has ended has no watcher.
# A pipe for lines "WATCHER RANK EVENT NUMBER". The events are `ended` with the
# wrapper's status, `up` once the wrapper runs, and the notes of
# cluster/restart_context.cc.
exec {events}<> <(:)

# Usage: wrap_rank FROZEN_S RESTART_CONTEXT COMMAND...
# Runs on the rank's host, and exits with COMMAND's status, or with 140 if the
# console has killed it. A rank that stays stopped for FROZEN_S is killed.
wrap_rank() {
  if [[ -n $2 ]]; then
    export SINGA_RESTART_CONTEXT="$$ $2"
    echo "singa-note up 0"
  fi
  "${@:3}" </dev/null &
  local pid=$! signal frozen_s=0 must_act=0 meant=
  trap '' HUP INT TERM USR1
  trap 'meant=140' USR2
  {
    while read -r -t 1 signal || (($? > 128)); do
      if [[ -n $signal ]]; then
        kill -s "$signal" "$pid"
        must_act=1
      fi
      if [[ $(<"/proc/$pid/stat") != *") T "* ]]; then
        frozen_s=0
      elif ((must_act)); then
        # Only if frozen: SIGCONT would cancel the stop that a tracer awaits.
        kill -s CONT "$pid"
        must_act=0
      else
        ((++frozen_s < $1)) || kill -s KILL "$pid"
      fi
    done
    kill -s TERM "$pid" # Ten seconds for a checkpoint.
    read -r -t 10 <> <(:)
    kill -s KILL "$pid"
  } <&0 >/dev/null 2>&1 &
  wait "$pid" 2>/dev/null
  local status=$?
  kill -s KILL $! ${meant:+"$pid"} 2>/dev/null
  wait 2>/dev/null
  exit "${meant:-$status}"
}

# Usage: relay_notes WATCHER RANK
# Copies a wrapper's output, but for the notes, which become events.
relay_notes() {
  local line
  trap '' HUP INT TERM USR1 PIPE
  while IFS= read -r line; do
    if [[ $line =~ ^(.*)singa-note\ ([a-z]+\ [0-9]+)$ ]]; then
      echo "$1 $2 ${BASH_REMATCH[2]}" >&"$events"
      line=${BASH_REMATCH[1]}
    else
      line+=$'\n'
    fi
    printf %s "$line" 2>/dev/null || true
  done
  printf %s "$line"
}

# Usage: watch_rank RANK SILENCE_S RESTART_CONTEXT
# Runs the rank's wrapper and reports its end. SIGUSR2 abandons the wrapper.
watch_rank() {
  local control_pipe status=0 self=$BASHPID
  for control_pipe in "${control_pipes[@]}"; do exec {control_pipe}>&-; done
  [[ -z $3 ]] || exec > >(relay_notes "$self" "$1")
  {
    # A signal to the whole process group must leave the connection open.
    [[ ${hosts[$1]} == localhost ]] || trap '' HUP INT TERM USR1
    exec_bash_on "${hosts[$1]}" "$2"
  } <&0 {events}>&- &
  trap '' HUP INT TERM USR1
  trap 'kill -s KILL $!' USR2
  wait $! 2>/dev/null || status=$?
  echo "$self $1 ended $status" >&"$events"
}

# Usage: start_rank RANK SILENCE_S KEY RESTART_CONTEXT COMMAND...
# The key goes down the control pipe, so that no command line has it.
# RESTART_CONTEXT is empty for a job that is not restarted.
start_rank() {
  local control_pipe=${control_pipes[$1]-} far_end
  [[ -z $control_pipe ]] || exec {control_pipe}>&-
  # A new pipe, without the process substitution that singa-run.sh's traps forbid.
  : | exec {far_end}<&0
  exec {control_pipe}>"/dev/fd/$far_end"
  control_pipes[$1]=$control_pipe
  watch_rank "$1" "$2" "$4" <&"$far_end" {far_end}<&- &
  watchers[$1]=$!
  exec {far_end}<&-
  {
    printf 'export SINGA_JOB_KEY=%q\n' "$3"
    [[ ${hosts[$1]} == localhost ]] || remote_preamble
    declare -f wrap_rank
    printf '%q ' wrap_rank $((2 * $2)) "${@:4}"
    echo
  } 1>&"$control_pipe" 2>/dev/null || true # Its watcher reports a failure.
}

# Usage: signal_ranks SIGNAL [RANK...]
# Signals the given ranks, by default all that run.
signal_ranks() {
  local each
  (($# > 1)) || set -- "$1" "${!watchers[@]}"
  for each in "${@:2}"; do
    echo "$1" 1>&"${control_pipes[each]}" 2>/dev/null || true
  done
}

# Usage: next_event [DEADLINE]
# Sets `rank`, `event` and `number`. Fails if no rank is left, or once $SECONDS
# has passed DEADLINE.
next_event() {
  local watcher
  ((${#watchers[@]} > 0)) || return
  # shellcheck disable=SC2034
  until read -r ${1:+-t 1} -u "$events" watcher rank event number &&
    [[ $watcher == "${watchers[rank]-}" || $event == started ]]; do
    [[ -z ${1-} ]] || ((SECONDS <= $1)) || return
  done
  [[ $event != ended ]] || unset 'watchers[rank]'
}

# Usage: abandon_rank RANK
# Gives up a rank whose wrapper does not answer. The wrapper ends the rank once
# it notices.
abandon_rank() {
  kill -s USR2 "${watchers[$1]}" 2>/dev/null || true
  unset "watchers[$1]"
}
