"""Turns a job into command lines."""

import shlex
from collections.abc import Iterator

from model import ENGINES, Contender, Job

INTERFACES = ("run", "stages", "streaming", "api", "one-core")
PEERS = ("shell", *ENGINES, "hadoop")

PARTS = 'cat "$DIR"/part-*'
# Hadoop ends a record that has no value with a tab.
HADOOP_PARTS = f"{PARTS} | sed 's/\\t$//'"
HADOOP = 'java -Xmx4g -XX:+UseParallelGC -cp "$HADOOP:$HADOOP/*" HadoopJob "$IN" "$DIR"'


def interfaces(job: Job) -> Iterator[Contender]:
    """The ways in which mrkit runs a job."""
    commands = {"run": _run(job), "stages": _stages(job), **job.commands}
    commands.setdefault("one-core", f"taskset -pc 0 $$ >&2; {commands['run']} -j 1")
    for name, command in commands.items():
        if command:
            yield Contender(name, command, PARTS if '-o "$DIR"' in command else "")
    if job.streaming:
        command = f'mr-streaming -input "$IN" -output "$DIR" {job.streaming}'
        yield Contender("streaming", command, HADOOP_PARTS)


def peers(job: Job, wanted: list[str]) -> Iterator[Contender]:
    """The other tools that can run a job, the usually fastest first."""
    for engine in job.query.engines if job.query else ():
        if engine in wanted:
            yield Contender(engine, f'"$PYTHON" "$BENCH/engines.py" {engine} {job.name}')
    if "shell" in wanted:
        yield from (Contender(name, command) for name, command in job.shell.items())
    if "hadoop" in wanted and job.hadoop:
        yield Contender("hadoop", f"{HADOOP} {job.hadoop}", HADOOP_PARTS)


def _flag(name: str, value: str) -> str:
    return f"{name} {shlex.quote(value)}" if value else ""


def _budget(job: Job) -> str:
    return f"-S {job.budget}M" if job.budget else ""


def _run(job: Job) -> str:
    programs = f"{_flag('-m', job.mapper)} {_flag('-r', job.reducer)}"
    return f'mr-run "$IN" {job.format} {job.flags} {programs} {_budget(job)}'


def _stages(job: Job) -> str:
    mapping = f'--input "$IN" {job.format} {_flag("-m", job.mapper)} {_budget(job)}'
    if job.flags == "-R 0":
        return f"mr-map {mapping}"
    combiner = _flag("-c", job.reducer) if job.reducer.startswith(":") else ""
    spill = f'mr-spill -d "$DIR" {mapping} {job.flags} {combiner}'
    merge = 'mr-merge -o "$DIR/file.out"'
    return f"{spill} | {merge} | mr-reduce {_flag('-r', job.reducer)}"
