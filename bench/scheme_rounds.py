"""Measure the schemes in interleaved rounds, and spend the later rounds on those near the best."""
import sys
import time

from link import PrivateLink
from scheme_jobs import AUTOMATIC, NETS, SCHEMES, JobFolder
from scheme_results import PROJECTED_HOSTS, Case, Projection, Split
from timing import median_ms, watch_reports

# A run is timed after two steps of warm-up, for at least this many steps and seconds.
RUN_STEPS = 2
RUN_S = 0.7
# A split this many times slower than the best is slower by more than a busy machine's noise.
NEAR = 1.35
# Bytes are counted over about this much work, so that a packet that TCP sends twice does not show.
COUNTED_FLOP = 4e10


def plan_cases(job: JobFolder, net: str, batch: int, links_gbps: list[float]) -> list[Case]:
    """A case for each link, with its bytes counted but no round timed. A split sends the same on every link."""
    steps = max(1, round(COUNTED_FLOP / job.net.flop))
    counted: dict[tuple[str, ...], float] = {}
    cases = []
    for gbps in links_gbps:
        splits: dict[tuple[str, ...], Split] = {}
        for scheme in SCHEMES:
            said = job.predict(scheme, batch, gbps)
            if said.splits not in counted:
                print(f"counting bytes: {net}, batch {batch}: {scheme}", file=sys.stderr)
                counted[said.splits] = job.count_bytes(scheme, batch, gbps, steps)
            splits.setdefault(said.splits, Split([], said.ms, said.sent_bytes, counted[said.splits]))
            splits[said.splits].schemes.append(scheme)
        cases.append(Case(net, batch, gbps, list(splits.values())))
    return cases


def project(job: JobFolder, net: str, link_gbps: float) -> Projection:
    batch = NETS[net].projected_batch
    said = {scheme: [job.predict(scheme, batch, link_gbps, hosts) for hosts in PROJECTED_HOSTS] for scheme in SCHEMES}
    return Projection(net, batch, link_gbps, said[AUTOMATIC][0].worker_gflops,
                      {scheme: [each.ms for each in series] for scheme, series in said.items()})


def contenders(case: Case, round_index: int) -> list[Split]:
    """The splits to time in this round: all at first, then those of the last round that are still in the race."""
    if round_index == 0:
        return case.splits
    best = case.best_hand_written()
    return [split for split in case.splits
            if len(split.rounds_ms) == round_index and (AUTOMATIC in split.schemes or split.over(best) <= NEAR)]


def measure(cases: list[Case], jobs: dict[str, JobFolder], link: PrivateLink, rounds: int, deadline: float) -> None:
    """Every case gets a first round, and a further one only if that should end by `deadline` (time.monotonic)."""
    seconds_per_run = [0.0] * len(cases)
    for round_index in range(rounds):
        for index, case in enumerate(cases):
            splits = contenders(case, round_index)
            start = time.monotonic()
            if not splits or (round_index and start + len(splits) * seconds_per_run[index] > deadline):
                continue
            print(f"round {round_index + 1}: {case.net}, batch {case.batch}, {case.link_gbps:g} Gbit/s:",
                  ", ".join(split.schemes[0] for split in splits), file=sys.stderr)
            link.limit(case.link_gbps)
            for split in reversed(splits) if round_index % 2 else splits:
                command = jobs[case.net].command(split.schemes[0], case.batch, case.link_gbps)
                split.rounds_ms.append(median_ms(watch_reports(command, jobs[case.net].path, RUN_STEPS, RUN_S)))
            seconds_per_run[index] = (time.monotonic() - start) / len(splits)
