"""Each job of the benchmark, as every engine spells it."""

from dataclasses import dataclass, replace

HADOOP_EXAMPLES = "org.apache.hadoop.examples"
TERASORT = f"{HADOOP_EXAMPLES}.terasort"
ROW = 100


@dataclass(frozen=True)
class Workload:
    """A job, and its twins in the engines that have one.

    In a command, `{dfs}` is the binary, `{examples}` its examples' folder, `{local}` is `--local` or nothing, and
    `{input}` and `{output}` are paths. A query reads the view `input`: the tab-separated `columns`, or else one `line`.
    """

    name: str
    input: str
    command: tuple[str, ...]
    hadoop: tuple[str, ...] = ()
    columns: str = ""
    duckdb: str = ""
    spark: str = ""
    pipe: str = ""
    # Whether every engine gives its lines in the same order.
    ordered: bool = True
    # Whether its output is as long as its input.
    writes_all: bool = False

    def stored_once(self) -> Workload:
        return replace(self, command=(*self.command, "-D", "dfs.replication=1"))


def built_in(name: str, *more: str) -> tuple[str, ...]:
    return ("{dfs}", "job", "run", name, "{local}", "{input}", "{output}", *more)


def on_hadoop(main: str, *more: str) -> tuple[str, ...]:
    return (main, "{input}", "{output}", *more)


CALLS = "id STRING, phone STRING, address STRING, site STRING, up BIGINT, down BIGINT, status STRING"
VIEWS = ", ".join(f"f{n} {'INT' if n == 23 else 'STRING'}" for n in range(36))
PAIRS = "name STRING, number INT"

SORT = "SELECT line FROM input ORDER BY line"
SECONDARY_SORT = "SELECT name, number FROM input ORDER BY name, number"
FLOW = """SELECT phone, sum(up) AS u, sum(down) AS d, sum(up) + sum(down) AS total FROM input GROUP BY phone
    ORDER BY left(phone, 3) NOT BETWEEN '136' AND '139', phone"""
WEBLOG = "SELECT f23, count(*) AS views FROM input WHERE trim(f1) <> '' GROUP BY f23 ORDER BY f23"
UPLOADS = """SELECT site, CAST(left(phone, 3) AS INT) AS prefix, sum(up) AS total FROM input GROUP BY ALL
    ORDER BY site, prefix"""
COUNT_WORDS = "SELECT word, count(*) AS n FROM (SELECT {} AS word FROM input) GROUP BY word ORDER BY word"
GREP = "SELECT count(*) AS n, found FROM (SELECT {} AS found FROM input) GROUP BY found ORDER BY n DESC"
PATTERN = "qu[a-z]+"

GNU_SORT = "LC_ALL=C sort -S 2G"
PHONE_AND_UPLOAD = "cut -f 2,5"
SUM_BY_KEY = r"""awk '$1 != k { if (NR > 1) print k "\t" n; k = $1; n = 0 } { n += $2 } END { print k "\t" n }'"""
STREAM = ("-input", "{input}", "-output", "{output}", "-mapper", PHONE_AND_UPLOAD, "-reducer", SUM_BY_KEY)

WORDCOUNT = Workload(
    "wordcount",
    "text",
    built_in("wordcount"),
    on_hadoop("WordCount"),
    duckdb=COUNT_WORDS.format("unnest(string_split(line, ' '))"),
    spark=COUNT_WORDS.format("explode(split(line, ' '))"),
)
SORT_LINES = Workload(
    "sort", "lines", built_in("sort"), on_hadoop("SortLines"), duckdb=SORT, spark=SORT, pipe=GNU_SORT, writes_all=True
)

# An input is a kind of `Records.java`, "rows" for a number of 100-byte rows, or the name of the job that makes it.
# Jobs with the same input are neighbours, so that it is made once and soon deleted.
WORKLOADS = [
    WORDCOUNT,
    Workload(
        "grep",
        "text",
        built_in("grep", PATTERN),
        on_hadoop(f"{HADOOP_EXAMPLES}.Grep", PATTERN),
        duckdb=GREP.format(f"unnest(regexp_extract_all(line, '{PATTERN}'))"),
        spark=GREP.format(f"explode(regexp_extract_all(line, '{PATTERN}', 0))"),
        ordered=False,
    ),
    Workload(
        "secondarysort",
        "pairs",
        built_in("secondarysort"),
        on_hadoop("SecondarySort"),
        PAIRS,
        duckdb=SECONDARY_SORT,
        spark=SECONDARY_SORT,
        ordered=False,
        writes_all=True,
    ),
    Workload("weblog", "views", built_in("weblog"), on_hadoop("Weblog"), VIEWS, duckdb=WEBLOG, spark=WEBLOG),
    Workload("flow", "calls", built_in("flow"), on_hadoop("Flow"), CALLS, duckdb=FLOW, spark=FLOW),
    Workload(
        "uploads",
        "calls",
        ("{examples}/bench-uploads", "{local}", "{input}", "{output}"),
        on_hadoop("Uploads"),
        CALLS,
        duckdb=UPLOADS,
        spark=UPLOADS,
    ),
    Workload(
        "streaming",
        "calls",
        ("{dfs}", "job", "stream", "{local}", *STREAM),
        ("org.apache.hadoop.streaming.HadoopStreaming", *STREAM),
        pipe=f"{PHONE_AND_UPLOAD} | {GNU_SORT} | {SUM_BY_KEY}",
    ),
    SORT_LINES,
    Workload("teragen", "rows", built_in("teragen"), on_hadoop(f"{TERASORT}.TeraGen"), writes_all=True),
    Workload("distcp", "teragen", built_in("distcp"), on_hadoop("org.apache.hadoop.tools.DistCp"), writes_all=True),
    Workload("terasort", "teragen", built_in("terasort"), on_hadoop(f"{TERASORT}.TeraSort"), writes_all=True),
    Workload("teravalidate", "terasort", built_in("teravalidate"), on_hadoop(f"{TERASORT}.TeraValidate")),
]
BY_NAME = {workload.name: workload for workload in WORKLOADS}
