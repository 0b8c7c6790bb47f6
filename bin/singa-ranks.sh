# shellcheck shell=bash
# How singa-run.sh starts its ranks, hears from them and ends them.
#
# Each rank runs under a keeper, a bash on its host. The keeper's standard input
# is a lifeline from this script: it names signals to send, and when it closes,
# because this script or the connection is gone, the rank is ended.

shopt -s lastpipe # For start_rank.

hosts=() lifelines=() watchers=() # By rank; a rank that has ended has no watcher.
# A pipe for lines "WATCHER RANK EVENT NUMBER". The events are `ended` with the
# keeper's status, `up` once the keeper runs, and the notes of cluster/restart_context.cc.
exec {events}<> <(:)

# Usage: keep_rank FROZEN_S TICKET COMMAND...
# Runs on the rank's host, and exits with COMMAND's status, or with 140 if the
# console has killed it. A rank that stays stopped for FROZEN_S is killed.
keep_rank() {
  if [[ -n $2 ]]; then
    export SINGA_TICKET="$$ $2"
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
        # Only if frozen: it would cancel the stop that a tracer is waiting for.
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
# Copies a keeper's output, but for the notes, which become events.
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

# Usage: watch_rank RANK SILENCE_S TICKET
# Runs the keeper and reports its end. SIGUSR2 makes it give the keeper up.
watch_rank() {
  local lifeline status=0 self=$BASHPID
  for lifeline in "${lifelines[@]}"; do exec {lifeline}>&-; done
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

# Usage: start_rank RANK SILENCE_S KEY TICKET COMMAND...
# The key goes down the lifeline, so that no command line has it. TICKET is empty
# for a job that is not restarted.
start_rank() {
  local lifeline=${lifelines[$1]-} far_end
  [[ -z $lifeline ]] || exec {lifeline}>&-
  # A new pipe, without the process substitution that singa-run.sh's traps forbid.
  : | exec {far_end}<&0
  exec {lifeline}>"/dev/fd/$far_end"
  lifelines[$1]=$lifeline
  watch_rank "$1" "$2" "$4" <&"$far_end" {far_end}<&- &
  watchers[$1]=$!
  exec {far_end}<&-
  {
    printf 'export SINGA_JOB_KEY=%q\n' "$3"
    [[ ${hosts[$1]} == localhost ]] || remote_preamble
    declare -f keep_rank
    printf '%q ' keep_rank $((2 * $2)) "${@:4}"
    echo
  } 1>&"$lifeline" 2>/dev/null || true # Its watcher reports a failure.
}

# Usage: signal_ranks SIGNAL [RANK...]
# By default, all that run.
signal_ranks() {
  local each
  (($# > 1)) || set -- "$1" "${!watchers[@]}"
  for each in "${@:2}"; do
    echo "$1" 1>&"${lifelines[each]}" 2>/dev/null || true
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
# For one whose keeper does not answer. That ends the rank once it notices.
abandon_rank() {
  kill -s USR2 "${watchers[$1]}" 2>/dev/null || true
  unset "watchers[$1]"
}
