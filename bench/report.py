"""Prints results as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

from contenders import INTERFACES
from measure import Timing
from workspace import CORES


@dataclass
class Result:
    """The best run of each contender in one job. One that failed has None."""

    job: str
    timings: dict[str, Timing | None] = field(default_factory=dict)

    def fastest_peer(self) -> tuple[str, float] | None:
        peers = [
            (name, timing.seconds)
            for name, timing in self.timings.items()
            if timing and name not in INTERFACES
        ]
        return min(peers, key=lambda peer: peer[1], default=None)

    def speedup(self, interface: str) -> float | None:
        ours, peer = self.timings.get(interface), self.fastest_peer()
        return peer[1] / ours.seconds if ours and peer else None


def print_tables(size: str, results: list[Result]) -> None:
    names = list(dict.fromkeys(name for result in results for name in result.timings))
    ours = [name for name in INTERFACES if name in names and name != "one-core"]
    peers = [name for name in names if name not in INTERFACES]

    print(f"\n## {size}\n\nSeconds, and how many times faster than the fastest peer mrkit is.\n")
    rows = [[result.job, *(_seconds(result, name) for name in ours + peers)] for result in results]
    means = [_mean(result.speedup(name) for result in results) for name in ours]
    _table(["job", *ours, *peers], [*rows, ["geometric mean", *means, *[""] * len(peers)]])

    print("\nCPU seconds, and peak MiB of the largest process (and of scratch, with a budget).\n")
    rows = [[result.job, *(_cost(result, name) for name in ours + peers)] for result in results]
    _table(["job", *ours, *peers], rows)

    if "one-core" in names and CORES > 1:
        print(f"\n`mr-run` on {CORES} cores against `-j 1` on one, and Amdahl's serial share.\n")
        _table(
            ["job", "one core", "speed-up", "serial share"], filter(None, map(_scaling, results))
        )


def _seconds(result: Result, name: str) -> str:
    if name not in result.timings:
        return ""
    if not (timing := result.timings[name]):
        return "FAILED"
    text = f"{'> ' if timing.stopped else ''}{timing.seconds:.3g}"
    speedup = result.speedup(name) if name in INTERFACES else None
    return f"{text} (**{speedup:.2f}x**)" if speedup else text


def _cost(result: Result, name: str) -> str:
    timing = result.timings.get(name)
    if not timing or timing.stopped:
        return ""
    scratch = f" ({timing.scratch >> 20})" if timing.scratch else ""
    return f"{timing.cpu_seconds:.3g}, {timing.memory >> 20}{scratch}"


def _scaling(result: Result) -> list[str]:
    one, every = result.timings.get("one-core"), result.timings.get("run")
    if not (one and every):
        return []
    speedup = one.seconds / every.seconds
    serial = (CORES / speedup - 1) / (CORES - 1)
    return [result.job, f"{one.seconds:.3g}", f"{speedup:.2f}x", f"{serial:.0%}"]


def _mean(speedups: Iterable[float | None]) -> str:
    known = [speedup for speedup in speedups if speedup]
    return f"**{geometric_mean(known):.2f}x**" if known else ""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in [header, ["---"] + ["--:"] * (len(header) - 1), *rows]:
        print(f"| {' | '.join(row)} |", flush=True)
