# shellcheck shell=bash
# shellcheck disable=SC2154 # singa-ranks.sh has the variables that are not set here.
# How singa-run.sh waits for its ranks, and starts again those that are lost.
# cluster/forked_job.cc has the same rules for the ranks that singa starts.
#
# The caller sets the first five variables below, and defines
# launch_rank RANK RESTART_CONTEXT.

timeout_s=0 max_restarts=0 worker_ranks=0
restart_groups=() # By rank: the lowest restarted with it, or 0 if all are.
stopped_by=       # The exit status, once a signal has come.

readonly GRACE_S=3 # For the other ranks to report, once the job is lost.
restarts=0 # The restarts so far, which number the generations.
used=0     # Restarts charged to max_restarts. A gone host's groups use one.
attempt=0  # The value of `restarts` when all ranks last began.
training=0 resumes=0 rejoins=0
run_id=0 data_digest=0 # What rank 0 must find again after a restart.
began=()               # When each rank began, in $SECONDS.
declare -A reached=()  # The hosts on which a rank's wrapper has run.
declare -A doubtful=() # Hosts that failed to answer since the last restart.
declare -A gone=()
backlog=() # Events that came while ranks were being ended.
failure=0 stop=0 finished=0 deadline=

# Usage: start_group RESTART_GROUP
start_group() {
  local each kept=() restart_context= # What cluster/restart_context.cc reads.
  ((max_restarts == 0)) || restart_context="$restarts $resumes $rejoins $run_id $data_digest"
  # What is known of the group's former processes is void.
  for each in "${backlog[@]}"; do
    (($1 == 0 || restart_groups[${each%% *}] == $1)) || kept+=("$each")
  done
  backlog=("${kept[@]}")
  for each in "${!hosts[@]}"; do
    [[ -z $stopped_by ]] || break
    (($1 == 0 || restart_groups[each] == $1)) || continue
    began[each]=$SECONDS
    launch_rank "$each" "$restart_context"
  done
  [[ -z $stopped_by ]] || { stop=$stopped_by && signal_ranks TERM; }
}

# Usage: fail_job STATUS
fail_job() { ((failure != 0)) || failure=$1 deadline=$((SECONDS + GRACE_S - 1)); }

# Usage: end_group RESTART_GROUP
# Kills the restart group's ranks, and waits a moment for them to be gone.
end_group() {
  local each rank event number left=() limit=$((SECONDS + 1))
  for each in "${!watchers[@]}"; do
    (($1 != 0 && restart_groups[each] != $1)) || left[each]=$each
  done
  ((${#left[@]} == 0)) || signal_ranks KILL "${left[@]}"
  while ((${#left[@]} > 0)) && next_event "$limit"; do
    if [[ $event == started ]]; then
      resumes=1
    elif [[ -z ${left[rank]-} ]]; then
      backlog+=("$rank $event $number")
    elif [[ $event == ended ]]; then
      unset 'left[rank]'
      case $number in
        1 | 2) fail_job "$number" ;;
        140) fail_job 1 ;;
        255) doubtful[${hosts[rank]}]=1 ;;
      esac
    fi
  done
  for each in "${left[@]}"; do
    doubtful[${hosts[each]}]=1
    abandon_rank "$each"
  done
}

# Usage: choose_new_host RANK
# Sets `new_host` to the host that has the fewest ranks. A worker needs one
# that has had a worker, and so has the data.
choose_new_host() {
  local each host
  new_host=
  local -A load=()
  for host in "${hosts[@]}"; do load[$host]=$((${load[$host]-0} + 1)); done
  for each in "${!hosts[@]}"; do
    host=${hosts[each]}
    if [[ -z ${gone[$host]-} ]] && (($1 >= worker_ranks || each < worker_ranks)); then
      [[ -n $new_host && ${load[$new_host]} -le ${load[$host]} ]] || new_host=$host
    fi
  done
  [[ -n $new_host ]]
}

LOG_IN="$(declare -f warn fail exec_bash_on); exec_bash_on \"\$@\""
readonly LOG_IN

# Usage: answers HOST
# A host whose disk hangs keeps a connection alive, but never ends the login.
answers() {
  local limit=$((timeout_s < 5 ? timeout_s : 5))
  timeout -s KILL $((2 * limit)) bash -c "$LOG_IN" "$0" "$1" "$limit" </dev/null
} 2>/dev/null

# Usage: leave_out_gone_hosts RESTART_GROUP
leave_out_gone_hosts() {
  local each host new_host
  for host in "${!doubtful[@]}"; do
    [[ -n ${gone[$host]-} ]] || answers "$host" || gone[$host]=1
  done
  doubtful=()
  for each in "${!hosts[@]}"; do
    if [[ -z ${gone[${hosts[each]}]-} ]] || (($1 != 0 && restart_groups[each] != $1)); then continue; fi
    if ! choose_new_host "$each"; then
      warn "error: ${hosts[each]} does not answer, and no other host can take rank $each;" \
        "once it is back, -resume continues from the newest checkpoint"
      return 1
    fi
    warn "warning: ${hosts[each]} does not answer, so rank $each moves to $new_host"
    hosts[each]=$new_host
  done
}

# Usage: recover RANK CAUSE
# Restarts what the loss of RANK calls for, or fails the job.
recover() {
  if ((finished && max_restarts > 0)); then return; fi
  # Until the job trains, no part of it can go on alone.
  local cost=1 group=$((training ? restart_groups[$1] : 0))
  [[ -z ${gone[${hosts[$1]}]-} ]] || cost=0
  if ((failure != 0 || stop != 0 || used + cost > max_restarts)) || [[ -n $stopped_by ]]; then
    ((used == 0 || failure != 0)) ||
      warn "warning: the job has used $used of its $max_restarts restarts (cluster.max_restarts)"
    warn "error: $2; -resume continues from the newest checkpoint"
    if ((group != 0 && failure == 0)); then
      # The servers hold a whole model, which a signal has them save.
      end_group "$group"
      signal_ranks TERM
      failure=1 stop=143 deadline=$((SECONDS + 2 * timeout_s + GRACE_S))
    fi
    fail_job 1
    return
  fi
  local outlook="the other groups go on meanwhile"
  end_group "$group"
  ((failure == 0)) || return 0
  rejoins=$((group != 0)) restarts=$((restarts + 1)) used=$((used + cost))
  if ((group == 0)); then
    attempt=$restarts training=0 deadline=''
    outlook="the job goes on from its newest checkpoint"
  fi
  warn "warning: $2. Restart $used of $max_restarts: $outlook"
  if leave_out_gone_hosts "$group"; then start_group "$group"; else fail_job 1; fi
}

# Usage: on_ending RANK STATUS
on_ending() {
  local who="rank $1 on ${hosts[$1]}"
  case $2 in
    0)
      # A rank that has just come back may not hear of the end.
      (($1 != 0)) || finished=1
      : "${deadline:=$((SECONDS + (finished && rejoins ? GRACE_S : timeout_s)))}"
      ;;
    129 | 130 | 138 | 143)
      stop=$2
      signal_ranks TERM
      : "${deadline:=$((SECONDS + 2 * timeout_s))}"
      ;;
    75) recover 0 "$who has lost touch with another" ;;
    126 | 127)
      warn "error: $who did not start. Each host needs $SINGA_HOME, with the program in it"
      fail_job 1
      ;;
    140)
      warn "error: $who was killed by signal 9, from the console"
      fail_job 1
      ;;
    255)
      if [[ -n ${reached[${hosts[$1]}]-} ]]; then
        doubtful[${hosts[$1]}]=1
        recover "$1" "$who: ssh lost its connection"
      else
        warn "error: $who: ssh failed or lost its connection." \
          "Check that \"ssh ${hosts[$1]} true\" works, and without a prompt"
        fail_job 1
      fi
      ;;
    *) if (($2 > 128)); then recover "$1" "$who was killed by signal $(($2 - 128))"; else fail_job "$2"; fi ;;
  esac
}

# Sets `rank`, `event` and `number` as next_event does.
take_event() {
  ((${#backlog[@]} > 0)) || {
    next_event "$deadline"
    return
  }
  read -r rank event number <<<"${backlog[0]}"
  backlog=("${backlog[@]:1}")
}

# Returns the job's status: that of the first rank that failed, else of one that
# a signal stopped, else 0. Once one has ended, the rest have timeout_s to follow.
await_ranks() {
  local rank event number
  while true; do
    if take_event; then
      case $event in
        up) reached[${hosts[rank]}]=1 ;;
        started) resumes=1 training=$((training || number >= attempt)) ;;
        run) run_id=$number ;;
        data) data_digest=$number ;;
        ended) on_ending "$rank" "$number" ;;
        # A young process is not the one that has been silent.
        silent)
          if [[ -z $stopped_by ]] && ((stop == 0 && 2 * (SECONDS - began[number]) > timeout_s)); then
            recover "$number" "rank $number on ${hosts[number]} has been silent for $timeout_s s"
          fi
          ;;
      esac
    elif ((${#watchers[@]} > 0 && failure == 0 && stop == 0 && !finished && used < max_restarts)); then
      recover 0 "rank 0 on ${hosts[0]} did not follow the others to the end"
    else
      break
    fi
  done
  if ((!finished || max_restarts == 0)); then
    for rank in "${!watchers[@]}"; do
      warn "ending rank $rank on ${hosts[rank]}, which did not follow the others"
      fail_job 1
    done
  fi
  end_group 0
  return $((failure != 0 ? failure : stop))
}
