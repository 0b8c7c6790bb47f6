"""What schemes.py finds: the measurements, the figures that follow from them, and their JSON file."""
import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from scheme_jobs import AUTOMATIC, HAND_WRITTEN

PROJECTED_HOSTS = (2, 4, 8, 16, 32, 64)


@dataclass
class Split:
    """One way to split a case's net, which is timed once however many schemes arrive at it."""

    schemes: list[str]
    predicted_ms: float
    predicted_bytes: int
    measured_bytes: float
    rounds_ms: list[float] = field(default_factory=list)  # The median step of rounds 0, 1, ..., with none left out.

    @property
    def ms(self) -> float:
        return statistics.median(self.rounds_ms)

    @property
    def bytes_error(self) -> float:
        return self.predicted_bytes / self.measured_bytes - 1

    def over(self, other: "Split") -> float:
        """The median ratio of times in the rounds that both ran, so a machine whose speed drifts does not bend it."""
        return statistics.median(ours / theirs for ours, theirs in zip(self.rounds_ms, other.rounds_ms))


@dataclass
class Case:
    net: str
    batch: int
    link_gbps: float
    splits: list[Split]

    def split_of(self, scheme: str) -> Split:
        return next(split for split in self.splits if scheme in split.schemes)

    def best_hand_written(self) -> Split:
        """The one beside which the automatic scheme looks worst."""
        return max(map(self.split_of, HAND_WRITTEN), key=self.split_of(AUTOMATIC).over)

    def automatic_over_best(self) -> float:
        return self.split_of(AUTOMATIC).over(self.best_hand_written())


@dataclass
class Projection:
    """The cost model's times. Nothing in it is measured."""

    net: str
    batch: int
    link_gbps: float
    worker_gflops: float
    ms: dict[str, list[float]]  # For each scheme, on each of PROJECTED_HOSTS.


@dataclass
class Results:
    machine: str
    reached_gbps: list[tuple[float, float]]  # Each link's limit, and what TCP delivered under it.
    cases: list[Case]
    projections: list[Projection]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Results":
        saved = json.loads(path.read_text())
        cases = [Case(**case | {"splits": [Split(**split) for split in case["splits"]]}) for case in saved["cases"]]
        return cls(saved["machine"], [(limit, reached) for limit, reached in saved["reached_gbps"]], cases,
                   [Projection(**projection) for projection in saved["projections"]])
