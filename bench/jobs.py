"""The jobs. Peers take any short cut that the data allows, such as sorting whole lines."""

from dataclasses import replace

from model import Job, Query, Table

LINES = Table("line text")
PAIRS = Table("k text, v text")
HITS = Table("k text, v int")
EVENTS = Table("who text, at_time int, kind text, bytes int, page text")
SALES = Table("id int, date text, shop text, item text, amount money", "csv")
OBJECTS = Table("user object, bytes int", "jsonl")

BY_FIELDS = "$SORT -s -t $'\\t'"
SUM_SORTED = 'mawk -f "$AWK/sum-sorted.awk"'
FIELDS = 'mawk -f "$AWK/fields.awk"'
IN_PIECES = 'parallel --will-cite --pipepart -a "$IN" --block -1 --keep-order --quote'


def awk_table(separator: str, add: str, value: str = "%.0f", skip: str = "") -> dict[str, str]:
    """Sums into the awk array `s`: in one process, and in one a core whose results are summed."""
    dump = f'END {{ for (k in s) printf "%s\\t{value}\\n", k, s[k] }}'
    count = f"mawk -F '{separator}' '{skip}{{ {add} }} {dump}'"
    total = f"mawk -F '\\t' '{{ s[$1] += $2 }} {dump}'"
    return {
        "mawk": f'{count} "$IN" | $SORT',
        "parallel": f"{IN_PIECES} {count} | {total} | $SORT",
    }


def line_sort(name: str, source: str) -> Job:
    """A sort in which records with equal keys are equal, so that stability costs peers nothing."""
    query = Query(LINES, "SELECT line FROM t ORDER BY line")
    return Job(name, source, shell={"sort": '$SORT "$IN"'}, query=query)


def stable_sort(name: str, source: str) -> Job:
    query = Query(replace(PAIRS, numbered=True), "SELECT k, v FROM t ORDER BY k, n")
    return Job(name, source, shell={"sort": f'{BY_FIELDS} -k1,1 "$IN"'}, query=query)


def event_sort(name: str, flags: str, gnu_keys: str, order: str) -> Job:
    sql = f"SELECT who, at_time, kind, bytes, page FROM t ORDER BY {order}, n"
    shell = {"sort": f'{BY_FIELDS} {gnu_keys} "$IN"'}
    query = Query(replace(EVENTS, numbered=True), sql)
    return Job(name, "events", flags=flags, shell=shell, query=query)


def event_summary(name: str, key: str, reducer: str, sql: str, normalise: str = "") -> Job:
    query = Query(EVENTS, sql)
    return Job(name, "events", flags=f"-k {key}", reducer=reducer, query=query, normalise=normalise)


def event_choice(name: str, reducer: str, gnu: str, choose: str) -> Job:
    """Keeps one whole record for each user, which the engines find by its number."""
    chosen = f"SELECT {choose}(n) FROM t GROUP BY who"
    sql = f"SELECT who, at_time, kind, bytes, page FROM t WHERE n IN ({chosen}) ORDER BY who"
    dialects = {
        "duckdb": f"SELECT unnest(arg_{choose}((who, at_time, kind, bytes, page), n))"
        " FROM t GROUP BY who ORDER BY who",
        "clickhouse": f"SELECT untuple(arg{choose.title()}((who, at_time, kind, bytes, page), n))"
        " FROM t GROUP BY who ORDER BY who",
    }
    query = Query(replace(EVENTS, numbered=True), sql, dialects=dialects)
    shell = {"mawk": f"mawk -F '\\t' '{gnu}' \"$IN\" | $SORT"}
    return Job(name, "events", reducer=reducer, shell=shell, query=query)


def word_count(name: str, source: str) -> Job:
    def counted(words: str) -> str:
        return f"SELECT w, count(*) FROM (SELECT {words} AS w FROM t) AS x GROUP BY w ORDER BY w"

    dialects = {
        "polars": counted("unnest(string_to_array(line, ' '))"),
        "clickhouse": counted("arrayJoin(splitByChar(' ', line))"),
    }
    return Job(
        name,
        source,
        mapper=":words",
        reducer=":sum",
        commands={"api": 'word_count "$IN"'},
        shell=awk_table(" ", "for (i = 1; i <= NF; i++) s[$i]++"),
        query=Query(LINES, counted("unnest(string_split(line, ' '))"), dialects=dialects),
    )


def sales_by_shop(name: str, source: str, shell: dict[str, str]) -> Job:
    return Job(
        name,
        source,
        format="--format csv",
        flags="-k shop",
        reducer=":sum amount",
        shell=shell,
        query=Query(SALES, "SELECT shop, sum(amount) FROM t GROUP BY shop ORDER BY shop"),
        normalise="grep ^shop- | tr , '\\t'",
    )


def compressed(name: str, suffix: str, unpack: str, engines: tuple[str, ...]) -> Job:
    """Counts events by kind, so that the time is that of reading."""
    count = awk_table("\\t", "s[$3]++")["mawk"].replace(' "$IN"', "")
    query = Query(EVENTS, COUNT_KINDS, engines=engines)
    shell = {"mawk": f'{unpack} "$IN" | {count}'}
    return Job(name, f"events.{suffix}", flags="-k 3", reducer=":count", shell=shell, query=query)


def hadoop_framed(codec: str) -> Job:
    """No peer reads these framings, so mawk checks the result from the uncompressed file."""
    job = compressed(f"read-{codec}", codec, "", ())
    shell = {"mawk": job.shell["mawk"].replace('"$IN"', 'cat "${IN%.*}"')}
    return replace(job, format=f"--input-codec {codec}", shell=shell)


def packed_output(codec: str, pack: str) -> Job:
    return Job(
        f"write-{codec}",
        "links",
        commands={"run": f'mr-run "$IN" --output-codec {codec}', "stages": None},
        shell={"sort": f'$SORT "$IN" | {pack}'},
        normalise=f"{codec} -dc",
    )


PASS_THROUGH = (
    "-inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat"
    " -jobconf mapreduce.job.output.key.class=org.apache.hadoop.io.Text"
)
COUNT_KINDS = "SELECT kind, count(*) FROM t GROUP BY kind ORDER BY kind"
SORT = line_sort("sort", "random")
SUM = Job(
    "sum-urls",
    "urls",
    reducer=":sum",
    shell={"sort": f'$SORT "$IN" | {SUM_SORTED}', "mawk": awk_table("\\t", "s[$1] += $2")["mawk"]},
    query=Query(HITS, "SELECT k, sum(v) FROM t GROUP BY k ORDER BY k"),
)
AWK = Job(
    "awk",
    "urls",
    mapper=FIELDS,
    reducer=SUM_SORTED,
    streaming='-mapper "mawk -f $AWK/fields.awk" -reducer "mawk -f $AWK/sum-sorted.awk"',
    hadoop=f"pipe '{FIELDS}' '{SUM_SORTED}'",
    shell={
        "sort": f'{FIELDS} "$IN" | $SORT | {SUM_SORTED}',
        "parallel": f"{IN_PIECES} {FIELDS} | $SORT | {SUM_SORTED}",
    },
)
assert SORT.query and SUM.query

CORE = [
    replace(SORT, streaming=PASS_THROUGH, hadoop="sort"),
    replace(line_sort("sort-urls", "links"), streaming=PASS_THROUGH, hadoop="sort"),
    replace(SUM, hadoop="sum"),
    replace(
        word_count("words", "words"),
        streaming='-mapper "mawk -f $AWK/words.awk" -reducer aggregate',
        hadoop="words",
    ),
    sales_by_shop("csv", "sales", awk_table(",", "s[$3] += $5", "%.2f", skip='$1 != "id" ')),
    AWK,
    replace(
        AWK,
        name="awk-2-reducers",
        commands={"run": None, "stages": None, "one-core": None},
        streaming=f"{AWK.streaming} -numReduceTasks 2",
        hadoop=f"{AWK.hadoop} 2",
        normalise="$SORT",
    ),
]

BUILT_INS = [
    Job(
        "grep",
        "events",
        mapper=":grep error.[0-9]*77",
        flags="-R 0",
        shell={
            "grep": "grep 'error.[0-9]*77' \"$IN\"",
            "parallel": f"{IN_PIECES} grep 'error.[0-9]*77'",
        },
    ),
    Job(
        "cut",
        "events",
        mapper=":cut 1,4",
        flags="-R 0",
        shell={"cut": 'cut -f 1,4 "$IN"', "parallel": f"{IN_PIECES} cut -f 1,4"},
        query=Query(EVENTS, "SELECT who, bytes FROM t"),
    ),
    replace(event_summary("count", "3", ":count", COUNT_KINDS), shell=awk_table("\\t", "s[$3]++")),
    event_summary(
        "aggregates",
        "5",
        ":count :sum 4 :min 2 :max 2",
        "SELECT page, count(*) AS c, sum(bytes) AS s, min(at_time) AS a, max(at_time) AS b"
        " FROM t GROUP BY page ORDER BY page",
    ),
    event_summary(
        "mean",
        "3",
        ":mean 4",
        "SELECT kind, avg(bytes) FROM t GROUP BY kind ORDER BY kind",
        normalise="mawk '{ printf \"%s %.0f\\n\", $1, $2 }'",
    ),
    event_summary(
        "distinct",
        "5",
        ":distinct 1",
        "SELECT page, count(DISTINCT who) FROM t GROUP BY page ORDER BY page",
    ),
    event_choice("first", ":first", "!seen[$1]++", "min"),
    event_choice("last", ":last", "{ s[$1] = $0 } END { for (k in s) print s[k] }", "max"),
    Job(
        "top",
        "events",
        flags="-k none --sort-by 4:nr,1,2:n",
        reducer=":top 100",
        query=Query(EVENTS, "SELECT * FROM t ORDER BY bytes DESC, who, at_time LIMIT 100"),
    ),
    Job(
        "dedupe",
        "pages",
        flags="-k 0",
        reducer=":first",
        shell={"sort": '$SORT -u "$IN"'},
        query=Query(LINES, "SELECT DISTINCT line FROM t ORDER BY line"),
    ),
    Job(
        "join",
        "orders",
        commands={
            "run": 'mr-run --left "$IN" --right "$IN.customers" -r :join',
            "stages": None,
        },
        shell={
            "sort": f'join -t $\'\\t\' <({BY_FIELDS} -k1,1 "$IN") <($SORT "$IN.customers")',
        },
        query=Query(
            replace(PAIRS, numbered=True),
            "SELECT t.k, t.v, u.w FROM t JOIN u ON t.k = u.k ORDER BY t.k, t.n",
            right=Table("k text, w text", suffix=".customers"),
        ),
    ),
]

KEYS = [
    event_sort("key-numeric", "-k 4:n", "-k4,4n", "bytes"),
    event_sort("key-reversed", "-k 1:r", "-k1,1r", "who DESC"),
    event_sort("key-folded", "-k 1:f", "-k1,1f", "upper(who)"),
    event_sort("key-fields", "-k 3,5", "-k3,3 -k5,5", "kind, page"),
    event_sort("sort-by", "--sort-by 2:n", "-k1,1 -k2,2n", "who, at_time"),
    replace(SORT, name="total-order", flags="-R 16 --total-order", commands={"stages": None}),
    replace(SORT, name="1000-parts", flags="-R 1000", commands={"stages": None}, normalise="$SORT"),
]

FORMATS = [
    sales_by_shop("csv-quoted", "quoted", {}),
    Job(
        "jsonl",
        "wide",
        format="--format jsonl",
        flags="-k user.city",
        reducer=":sum bytes",
        query=Query(
            OBJECTS,
            "SELECT city, sum(bytes) FROM (SELECT t.user.city AS city, bytes FROM t) AS x"
            " GROUP BY city ORDER BY city",
        ),
        normalise="grep ^city-",
    ),
    replace(SORT, name="raw", format="--format raw"),
    Job("nul", "random.nul", format="--record-separator nul", shell={"sort": '$SORT -z "$IN"'}),
    Job(
        "fastq",
        "reads",
        format="--lines-per-record 4",
        flags="-k 0",
        shell={"sort": "paste - - - - <\"$IN\" | $SORT | tr '\\t' '\\n'"},
    ),
]

CODECS = [
    compressed("read-gzip", "gz", "pigz -dc", ("duckdb", "polars", "clickhouse")),
    compressed("read-zstd", "zst", "zstd -dc", ("duckdb", "polars", "clickhouse")),
    compressed("read-zstd-frames", "frames.zst", "zstd -dc", ("duckdb", "polars", "clickhouse")),
    compressed("read-bzip2", "bz2", "bzip2 -dc", ()),
    compressed("read-xz", "xz", "xz -dc -T0", ("clickhouse",)),
    compressed("read-lz4", "lz4", "lz4 -dc", ("clickhouse",)),
    *map(hadoop_framed, ["deflate", "snappy", "hadoop-lz4"]),
    packed_output("gzip", "pigz"),
    packed_output("zstd", "zstd -T0"),
    *(
        replace(line_sort(f"spill-{codec}", "links"), flags=f"--spill-codec {codec}")
        for codec in ["lz4", "zstd"]
    ),
]

SHAPES = [
    *(line_sort(shape, shape) for shape in ["sorted", "reversed", "tiny", "huge", "prefixed"]),
    stable_sort("equal", "equal"),
    stable_sort("hot", "hot"),
    Job(
        "all-distinct",
        "random",
        reducer=":count",
        query=Query(PAIRS, "SELECT k, count(*) FROM t GROUP BY k ORDER BY k"),
    ),
    word_count("english", "english"),
    word_count("cyrillic", "cyrillic"),
    Job(
        "small-files",
        "random.files",
        shell={"sort": 'find "$IN" -type f -exec cat {} + | $SORT'},
        query=replace(SORT.query, table=replace(LINES, suffix="/*")),
    ),
    Job(
        "stdin",
        "random",
        commands={"run": 'cat "$IN" | mr-run', "stages": None},
        shell={"sort": 'cat "$IN" | $SORT'},
    ),
]

TOOLS = [
    Job(
        "dump",
        "sorted.out",
        commands={"run": 'mr-dump "$IN"', "stages": None, "one-core": None},
        shell={"copy": 'dd if="${IN%.*}" bs=1M status=none'},
    ),
    replace(
        SORT,
        name="sort-to-folder",
        commands={"run": 'mr-run "$IN" -o "$DIR"', "stages": None},
        shell={"sort": '$SORT "$IN" && sync "$OUT"'},
        query=None,
    ),
]

BUDGET = [
    replace(SORT, name="sort-256M", budget=256, query=replace(SORT.query, engines=("duckdb",))),
    replace(
        SUM,
        name="sum-256M",
        budget=256,
        shell={"sort": SUM.shell["sort"]},
        query=replace(SUM.query, engines=("duckdb",)),
    ),
]

GROUPS = {
    "core": CORE,
    "built-ins": BUILT_INS,
    "keys": KEYS,
    "formats": FORMATS,
    "codecs": CODECS,
    "shapes": SHAPES,
    "tools": TOOLS,
    "budget": BUDGET,
}
JOBS = {job.name: job for group in GROUPS.values() for job in group}
