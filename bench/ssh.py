#!/usr/bin/env python3
"""Times mr-run on three test hosts, which share this machine's cores, and prints Markdown.

It needs root, and an idle machine: CPU time is the whole machine's, so that sshd, the workers and
the network count. Every sort reads from and writes to a shared folder, and syncs its output.
"""

import argparse
import math
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from contenders import PARTS
from measure import Arena
from model import Contender, Job
from run import sizes
from workspace import BENCH, CORES, Workspace, note

BED = BENCH.parent / "tests/ssh/bed.sh"
HOSTS = ["host1", "host2", "host3"]

ON_HOSTS = '--hosts "$BED/hosts.txt" --ssh "ssh -F $BED/ssh_config"'
TINY = {
    "one ssh login": 'ssh -F "$BED/ssh_config" host1 true',
    "word count": f'mr-run "$IN" -m :words -r :sum {ON_HOSTS}',
}

# Each job reads its own stretch of the shared file, so no data passes through ssh.
SORT_A_STRETCH = (
    f"split -n l/{{}}/{len(HOSTS)} $IN | LC_ALL=C $(command -v sort) -S 15% -o $DIR/{{}}"
)
SORTS = {
    "local": 'mr-run "$IN" -o "$DIR"',
    "three hosts": f'mr-run "$IN" -o "$DIR" {ON_HOSTS}',
    "local, `-R 6 --total-order`": 'mr-run "$IN" -R 6 --total-order -o "$DIR"',
    "three hosts, `-R 6 --total-order`": f'mr-run "$IN" -R 6 --total-order -o "$DIR" {ON_HOSTS}',
    "GNU parallel and `sort -m`": f'mkdir "$DIR"; seq {len(HOSTS)} | parallel --will-cite'
    f' --ssh "ssh -F $BED/ssh_config" -S {",".join(f"1/{host}" for host in HOSTS)}'
    f' "{SORT_A_STRETCH}"; sort -m "$DIR"/* -o "$DIR/part-00000"; sync "$DIR/part-00000"',
}


def busy_seconds() -> float:
    user, nice, system, _, _, irq, soft_irq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + soft_irq) / os.sysconf("SC_CLK_TCK")


def best(arena: Arena, command: str, collect: str, runs: int) -> tuple[float, float]:
    """The seconds and the CPU seconds of the quickest run on the driver."""
    on_driver = f'{BED} on "$BED" driver bash -eo pipefail -c {shlex.quote(command)}'
    contender, timings = Contender(command, on_driver, collect), []
    for _ in range(runs):
        shutil.rmtree(arena.run, ignore_errors=True)
        before = busy_seconds()
        timings.append((arena.time(contender, math.inf).seconds, busy_seconds() - before))
        note(f"{command}: {timings[-1][0]:.3f} s")
    if collect:
        arena.check(contender)
    return min(timings)


def compete(workspace: Workspace, options: argparse.Namespace) -> None:
    arena = Arena(workspace, Job("tiny", "words"), workspace.input("words", "10KB", 10_000))
    first = best(arena, TINY["word count"], "", 1)[0]
    login, tiny = (best(arena, command, "", 5)[0] for command in TINY.values())
    print(f"\n## Three hosts on {CORES} cores\n\nOne ssh login takes {login:.2f} s.", end=" ")
    print(f"A 10 KB word count takes {tiny:.2f} s, and {first:.2f} s when it copies the program.")

    for size, size_in_bytes in options.sizes.items():
        source = workspace.input("random", size, size_in_bytes)
        arena = Arena(workspace, Job("sort", "random"), source)
        print(f"\n| sort of {size} | seconds | CPU seconds |\n| --- | --: | --: |")
        for name, command in SORTS.items():
            seconds, cpu_seconds = best(arena, command, PARTS, options.runs)
            print(f"| {name} | {seconds:.2f} | {cpu_seconds:.2f} |", flush=True)
    arena.clear()


def main() -> None:
    parser, target = argparse.ArgumentParser(description=__doc__), BENCH.parent / "target"
    parser.add_argument("--folder", type=Path, default=target / "bench")
    parser.add_argument("--tools", type=Path, default=target / "release")
    parser.add_argument("--sizes", type=sizes, default="1GB")
    parser.add_argument("--runs", type=int, default=2)
    # The others are for run.py.
    options = parser.parse_known_args()[0]
    workspace = Workspace(options.folder.resolve(), options.tools.resolve())
    workspace.install([])
    with tempfile.TemporaryDirectory(dir=workspace.folder) as bed:
        workspace.environment["BED"] = bed
        Path(bed, "hosts.txt").write_text("\n".join(HOSTS))
        try:
            subprocess.run([BED, "up", bed, str(len(HOSTS))], check=True)
            compete(workspace, options)
        finally:
            subprocess.run([BED, "down", bed], check=True)


if __name__ == "__main__":
    main()
