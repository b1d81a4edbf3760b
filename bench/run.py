#!/usr/bin/env python3
"""Times mrkit beside its peers, checks that all outputs are equal, and prints Markdown.

Each time is that of the whole command, from a cached file to a file. Progress goes to stderr. The
exit status is 1 if a command failed or two outputs differ.
"""

import argparse
import math
import re
import sys
from collections.abc import Callable, Collection
from pathlib import Path

import contenders
from jobs import GROUPS, JOBS
from measure import Arena, Failed, Timing
from model import Contender, Job
from report import Result, print_tables
from workspace import BENCH, CORES, Workspace, note

#: A command that is quicker than this runs again until it has taken this long in all.
LEAST_SECONDS = 0.3


def names(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = list(known) if text == "all" else text.split(",")
        if unknown := set(chosen) - set(known):
            raise argparse.ArgumentTypeError(f"no {unknown}; there are {', '.join(known)}")
        return chosen

    return parse


def sizes(text: str) -> dict[str, int]:
    found = {}
    for size in text.split(","):
        if not (match := re.fullmatch(r"(\d+)([KMG])B", size)):
            raise argparse.ArgumentTypeError("a size is written as 10KB, 100MB or 1GB")
        found[size] = int(match[1]) * 1000 ** " KMG".index(match[2])
    return found


def parse_arguments() -> argparse.Namespace:
    groups = "\n".join(f"{name}: {' '.join(j.name for j in js)}" for name, js in GROUPS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=groups, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    target, add = BENCH.parent / "target", parser.add_argument
    add("--folder", type=Path, default=target / "bench", help="for peers, inputs and outputs")
    add("--tools", type=Path, default=target / "release", help="the folder of mrkit's binaries")
    add("--jobs", type=names([*GROUPS, *JOBS]), default="core", help="groups, jobs or all")
    add("--sizes", type=sizes, default="1GB", help="such as 10KB,100MB,1GB")
    interfaces, peers = contenders.INTERFACES, contenders.PEERS
    add("--interfaces", type=names(interfaces), default="run", help=f"all, or of {interfaces}")
    add("--peers", type=names([*peers, "none"]), default=",".join(peers[:-1]), help=f"of {peers}")
    add("--runs", type=int, default=2, help="the best of this many counts")
    add("--long", type=float, default=15, metavar="SECONDS", help="a longer run is not repeated")
    add(
        "--give-up",
        type=float,
        default=math.inf,
        metavar="FACTOR",
        help="stop a peer, other than Hadoop, that takes this many times as long as the fastest",
    )
    add("--prepare", action="store_true", help="only install the peers and generate the inputs")
    return parser.parse_args()


def best_run(
    arena: Arena, contender: Contender, limit: float, options: argparse.Namespace
) -> Timing:
    timings = [arena.time(contender, limit)]
    if timings[0].stopped:
        return timings[0]
    arena.check(contender)
    while timings[0].seconds < options.long and (
        len(timings) < options.runs or sum(timing.seconds for timing in timings) < LEAST_SECONDS
    ):
        timings.append(arena.time(contender, limit))
    return min(timings, key=lambda timing: timing.seconds)


def compete(arena: Arena, job: Job, options: argparse.Namespace) -> Result:
    result = Result(job.name)
    ours = [it for it in contenders.interfaces(job) if it.name in options.interfaces]
    for contender in [*ours, *contenders.peers(job, options.peers)]:
        fastest = result.fastest_peer() if contender.name != "hadoop" else None
        limit = fastest[1] * options.give_up if fastest else math.inf
        try:
            timing = result.timings[contender.name] = best_run(arena, contender, limit, options)
            note(f"{job.name}, {contender.name}: {timing.seconds:.3f} s")
        except Failed as failure:
            result.timings[contender.name] = None
            note(f"{job.name}, {contender.name} FAILED: {contender.command}\n{failure}")
    arena.clear()
    return result


def main() -> int:
    options = parse_arguments()
    chosen = [job for name in options.jobs for job in GROUPS.get(name) or [JOBS[name]]]
    jobs = {job.name: job for job in chosen}.values()
    workspace = Workspace(options.folder.resolve(), options.tools.resolve())
    workspace.install(options.peers)
    print(f"{CORES} cores; best of {options.runs} runs; {workspace.versions()}")
    failed = False
    for size, size_in_bytes in options.sizes.items():
        inputs = {job.name: workspace.input(job.input, size, size_in_bytes) for job in jobs}
        if not options.prepare:
            results = [compete(Arena(workspace, j, inputs[j.name]), j, options) for j in jobs]
            print_tables(size, results)
            failed |= any(None in result.timings.values() for result in results)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
