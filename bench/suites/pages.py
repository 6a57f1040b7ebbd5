"""How soon the web pages are drawn, in Chromium, with a large directory, a large job and a large cluster."""

import json
import shutil
import statistics
from collections.abc import Iterator

from playwright.sync_api import Page, sync_playwright

from bench.client_load import ClientLoad, our_client
from bench.context import Bench
from bench.measure import wait_until_idle
from bench.report import Table, duration, within
from bench.scale import Scale
from rig.clusters import Cluster, Dfs

AIM = 0.2
RUNS = 5
TASKS = 10_000
SLOTS = 8
HISTORY = "/.jobs/history"
BLANK = "#/files/blank"

# Gives the seconds from `start` to the frame that shows `selector`, and those of the slowest call in between.
WATCH = """
window.drawn = (selector, start) => new Promise((resolve) => {
  const finish = () => {
    const calls = performance.getEntriesByType("resource").filter((it) => it.initiatorType === "fetch");
    const times = calls.filter((it) => it.startTime >= start).map((it) => it.duration);
    resolve([(performance.now() - start) / 1000, Math.max(...times) / 1000]);
  };
  const observer = new MutationObserver(() => {
    if (!document.querySelector(selector)) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(finish));
  });
  observer.observe(document, { childList: true, subtree: true });
  setTimeout(() => resolve(null), 30000);
});
window.loaded = drawn(new URLSearchParams(location.search).get("until"), 0);
"""
FOLLOW = """([view, selector]) => {
  const done = drawn(selector, performance.now());
  location.hash = view;
  return done;
}"""


def row(page: Page, cluster: Cluster, name: str, view: str, selector: str) -> list[str]:
    """The medians for one view, which is whole once `selector` matches."""
    wait_until_idle(cluster.servers[0])
    loads, clicks = [], []
    for _ in range(RUNS):
        page.goto(f"http://{cluster.address}/?until=.empty{BLANK}")
        page.evaluate("() => loaded")
        clicks.append(page.evaluate(FOLLOW, [view, selector]))
        page.goto(f"http://{cluster.address}/?until={selector}{view}")
        loads.append(page.evaluate("() => loaded"))
    if None in loads + clicks:
        raise RuntimeError(f"{view} never showed {selector}")
    call = statistics.median(slowest for _, slowest in clicks)
    click, load = (statistics.median(taken for taken, _ in times) for times in (clicks, loads))
    return [name, duration(call), within(click, AIM), within(load, AIM)]


def record_job(cluster: Cluster, nodes: int) -> str:
    """Runs a job of one map, and files a copy of its record in which that map stands for TASKS on `nodes` nodes."""
    cluster.dfs("put", "-", f"/words-{nodes}", stdin=b"a b a\n")
    cluster.dfs("job", "run", "wordcount", f"/words-{nodes}", f"/counts-{nodes}")
    real = json.loads(cluster.dfs("job", "list", "--json").stdout)[0]["id"]
    record = json.loads(cluster.dfs("cat", f"{HISTORY}/{real}").stdout)
    first = record["attempts"][0]
    record["attempts"] = [
        first
        | {
            "attempt": f"m_{task:06}_0",
            "worker": f"10.0.{task % nodes // 250}.{task % nodes % 250}:9866",
            "locality": "rack" if task % 7 == 0 else "local",
            "started": first["started"] + task // (nodes * SLOTS) * 1000,
            "duration": 900 + task % 97,
        }
        for task in range(TASKS)
    ]
    record["submission"]["plan"]["splits"] *= TASKS
    record["status"]["maps"] |= {"total": TASKS, "done": TASKS}
    job = record["status"]["id"] = f"job_1_{nodes:04}"
    cluster.dfs("put", "-", f"{HISTORY}/{job}", stdin=json.dumps(record, separators=(",", ":")).encode())
    return job


def rows(page: Page, cluster: Cluster, scale: Scale) -> Iterator[list[str]]:
    cluster.dfs("mkdir", BLANK.removeprefix("#/files"))
    jobs = {nodes: record_job(cluster, nodes) for nodes in (3, 25, scale.datanodes)}
    yield row(page, cluster, "the list of jobs", "#/jobs", "tbody")
    for nodes, job in jobs.items():
        yield row(page, cluster, f"a job of {TASKS:,} tasks on {nodes:,} nodes", f"#/jobs/{job}", ".timeline")

    with ClientLoad(our_client(cluster), cluster.folder) as load:
        files, nodes = scale.namespace, scale.datanodes
        load.do("/large", "record", files)
        middle = f"#/files/large?after=part-{files // 2:07}"
        yield row(page, cluster, f"the middle of a directory of {files:,} files", middle, "tbody")

        load.do("/", "datanodes", nodes)
        yield row(page, cluster, f"the cluster, with those files and {nodes:,} datanodes", "#/", ".rack-sums")
        yield row(page, cluster, "the list of those datanodes", "#/nodes", "tbody")


def tables(bench: Bench) -> Iterator[Table]:
    with sync_playwright() as playwright, Dfs(bench.folder(), datanodes=1) as cluster:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script(WATCH)
        measured = list(rows(page, cluster, bench.scale))
    caption = (
        f"**Web pages**, in headless Chromium on the same machine; medians of {RUNS}. The aim is {AIM * 1000:.0f} ms. "
        "The jobs are records of a real one with its map repeated, and the datanodes are simulated."
    )
    yield Table(caption, ["page", "slowest API call", "drawn after a click", "drawn after a fresh load"], measured)
