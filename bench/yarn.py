#!/usr/bin/env python3
"""Times a streaming job on YARN, from HDFS to HDFS, under mrkit and under Hadoop's MapReduce.

It takes the folders, sizes and runs that run.py takes, and runs beside the test cluster:
tests/yarn/cluster.sh bench/yarn.py
"""

import math

from jobs import JOBS
from measure import Arena
from model import Contender
from run import best_run, parse_arguments
from workspace import Workspace

JOB = JOBS["awk"]
# Containers do not have $AWK, so it is expanded here.
PROGRAMS = '"mawk -f $AWK/fields.awk" "mawk -f $AWK/sum-sorted.awk"'
NEW_OUTPUT = "echo /out/$$ >name"
COLLECT = 'store cat "hdfs://$(cat name)"/part-'
CONTENDERS = [
    Contender(
        "mr-streaming",
        f"{NEW_OUTPUT}; mr-streaming -input /in -output /out/$$ {JOB.streaming}",
        f"{COLLECT}00000",
    ),
    Contender(
        "Hadoop",
        f'{NEW_OUTPUT}; java -cp "$CLASSPATH:$HADOOP.jar" HadoopJob /in /out/$$ pipe {PROGRAMS}',
        f"{COLLECT}r-00000",
    ),
]


def main() -> None:
    options = parse_arguments()
    workspace = Workspace(options.folder.resolve(), options.tools.resolve())
    workspace.folder.mkdir(parents=True, exist_ok=True)
    workspace.shell('rustc --edition 2024 -O "$BENCH/generate.rs"')
    workspace.shell('javac -d classes "$BENCH/HadoopJob.java"; jar cf "$HADOOP.jar" -C classes .')
    if options.prepare:
        return
    print("\n## On YARN\n\nSeconds from HDFS to HDFS.\n")
    print("| input | mr-streaming | Hadoop |\n| --- | --: | --: |")
    for size, size_in_bytes in options.sizes.items():
        source = workspace.input(JOB.input, size, size_in_bytes)
        workspace.shell(f"java org.apache.hadoop.fs.FsShell -put -f inputs/{size}/{JOB.input} /in")
        arena = Arena(workspace, JOB, source)
        ours, theirs = (best_run(arena, it, math.inf, options).seconds for it in CONTENDERS)
        arena.clear()
        print(f"| {size} | {ours:.3g} (**{theirs / ours:.2f}x**) | {theirs:.3g} |", flush=True)


if __name__ == "__main__":
    main()
