"""Runs one job's query in one engine, from $IN to $OUT: `engines.py ENGINE JOB`."""

import os
import sys
from importlib import import_module
from typing import Any

from jobs import JOBS
from model import Table

SOURCE, TARGET, SCRATCH = (os.environ[name] for name in ["IN", "OUT", "TMPDIR"])


def columns(table: Table) -> list[list[str]]:
    return [column.split() for column in table.columns.split(", ")]


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def separator(table: Table) -> str:
    """No input holds the byte 1, so with it a line is a single field."""
    return "," if table.format == "csv" else "\t" if len(columns(table)) > 1 else "\x01"


def duckdb(tables: dict[str, Table], sql: str, budget: int | None) -> None:
    types = {
        "text": "VARCHAR",
        "int": "BIGINT",
        "money": "DECIMAL(18, 2)",
        "object": "STRUCT(city VARCHAR)",
    }
    ordered = "ORDER BY" in sql and not any(table.numbered for table in tables.values())
    settings = {"temp_directory": SCRATCH, "preserve_insertion_order": not ordered}
    if budget:
        settings["memory_limit"] = f"{budget}MiB"
    database = import_module("duckdb").connect(config=settings)
    database.execute("SET enable_progress_bar = false")
    for name, table in tables.items():
        schema = {column: types[kind] for column, kind in columns(table)}
        source = f"{literal(SOURCE + table.suffix)}, columns = {schema}"
        is_csv = table.format == "csv"
        quote = literal('"' if is_csv else "")
        reader = (
            f"read_ndjson({source})"
            if table.format == "jsonl"
            else f"read_csv({source}, auto_detect = false, header = {is_csv},"
            f" delim = '{separator(table)}', quote = {quote}, escape = {quote})"
        )
        number = ", row_number() OVER () AS n" if table.numbered else ""
        database.execute(f"CREATE VIEW {name} AS SELECT *{number} FROM {reader}")
    options = "HEADER false, DELIMITER '\t', QUOTE '', ESCAPE '', USE_TMP_FILE false"
    if len(columns(tables["t"])) == 1 and "count(" not in sql:
        options = options.replace("\t", "\x01")
    database.execute(f"COPY ({sql}) TO {literal(TARGET)} ({options}, PRESERVE_ORDER true)")


def polars(tables: dict[str, Table], sql: str, _budget: int | None) -> None:
    pl = import_module("polars")
    # Floats are faster than decimals, and exact enough for these sums.
    types = {
        "text": pl.String,
        "int": pl.Int64,
        "money": pl.Float64,
        "object": pl.Struct({"city": pl.String}),
    }

    def scan(table: Table) -> Any:
        path, is_csv = SOURCE + table.suffix, table.format == "csv"
        schema = {column: types[kind] for column, kind in columns(table)}
        if table.format == "jsonl":
            return pl.scan_ndjson(path, schema=schema)
        return pl.scan_csv(
            path,
            schema=schema,
            has_header=is_csv,
            separator=separator(table),
            quote_char='"' if is_csv else None,
            row_index_name="n" if table.numbered else None,
        )

    result = pl.SQLContext({name: scan(table) for name, table in tables.items()}).execute(sql)
    places = 2 if "money" in tables["t"].columns else None
    result.sink_csv(
        TARGET, include_header=False, separator="\t", quote_style="never", float_precision=places
    )


def clickhouse(tables: dict[str, Table], sql: str, _budget: int | None) -> None:
    types = {
        "text": "String",
        "int": "Int64",
        "money": "Decimal64(2)",
        "object": "Tuple(city String)",
    }
    formats = {"tsv": "TabSeparatedRaw", "csv": "CSVWithNames", "jsonl": "JSONEachRow"}

    def scan(table: Table) -> str:
        schema = ", ".join(f"{column} {types[kind]}" for column, kind in columns(table))
        form = "LineAsString" if len(columns(table)) == 1 else formats[table.format]
        number = ", rowNumberInAllBlocks() AS n" if table.numbered else ""
        return f"SELECT *{number} FROM file({literal(SOURCE + table.suffix)}, {form}, '{schema}')"

    views = ", ".join(f"{name} AS ({scan(table)})" for name, table in tables.items())
    in_order = "ORDER BY" not in sql or any(table.numbered for table in tables.values())
    settings = (
        f"parallelize_output_from_storages = {int(not in_order)},"
        " input_format_with_names_use_header = 0, output_format_decimal_trailing_zeros = 1"
    )
    target = f"INTO OUTFILE {literal(TARGET)} APPEND FORMAT TabSeparatedRaw"
    import_module("chdb").query(f"WITH {views} {sql} SETTINGS {settings} {target}")


def main() -> None:
    engine, job = sys.argv[1], JOBS[sys.argv[2]]
    assert job.query
    tables = {"t": job.query.table} | ({"u": job.query.right} if job.query.right else {})
    run = {"duckdb": duckdb, "polars": polars, "clickhouse": clickhouse}[engine]
    run(tables, job.query.dialects.get(engine, job.query.sql), job.budget)


if __name__ == "__main__":
    main()
