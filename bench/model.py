"""What a benchmark is made of.

Commands run under bash with these variables: IN, the input; OUT, the file that stdout goes to; DIR,
a folder that does not exist yet; TMPDIR; AWK, the folder of awk programs; CORES; and SORT, GNU sort
with its memory and threads set.
"""

from dataclasses import dataclass, field

ENGINES = ("duckdb", "polars", "clickhouse")


@dataclass(frozen=True)
class Table:
    """How the engines read an input."""

    #: Names and types, as in `key text, hits int`. A single column is the whole line.
    columns: str
    #: `tsv`, `csv` or `jsonl`.
    format: str = "tsv"
    #: Appended to the input's path.
    suffix: str = ""
    #: Adds the column `n`, the record's place in the input, which a stable sort needs.
    numbered: bool = False


@dataclass(frozen=True)
class Query:
    """The job in SQL. The input is `t`, and the right side of a join is `u`."""

    table: Table
    sql: str
    right: Table | None = None
    #: Replaces `sql` for an engine that needs other words, or is faster with them.
    dialects: dict[str, str] = field(default_factory=dict)
    engines: tuple[str, ...] = ENGINES


@dataclass(frozen=True)
class Job:
    """One task, as mrkit and each peer would do it."""

    name: str
    input: str
    #: mrkit's flags for the input's format.
    format: str = ""
    mapper: str = ""
    #: mrkit's flags for keys, partitions and spills.
    flags: str = ""
    reducer: str = ""
    #: Whole commands, by interface, in place of those that the fields above describe.
    commands: dict[str, str | None] = field(default_factory=dict)
    #: The arguments of `mr-streaming`.
    streaming: str = ""
    #: The arguments of `HadoopJob`.
    hadoop: str = ""
    #: Peers that are shell pipelines.
    shell: dict[str, str] = field(default_factory=dict)
    query: Query | None = None
    #: An untimed filter that removes differences of notation, such as a header, before comparing.
    normalise: str = ""
    #: Everyone's memory budget in MiB.
    budget: int | None = None


@dataclass(frozen=True)
class Contender:
    """One way to run a job."""

    name: str
    command: str
    #: An untimed command that prints the result, if that did not go to stdout.
    collect: str = ""
