"""The web pages, in Chromium, on a real cluster."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
import requests
from playwright.sync_api import Browser, Page, expect, sync_playwright

from rig.clusters import Cluster, Dfs, DfsNodes
from rig.process import eventually

pytestmark = pytest.mark.xdist_group("chromium")
expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)> & 100% #1?+é"
SCRIPT = b"<script>alert(1)</script>"


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with Dfs(tmp_path_factory.mktemp("site")) as started:
        yield started


@pytest.fixture
def page(browser: Browser, site: Cluster) -> Iterator[Page]:
    """Fails the test on an uncaught error, a breach of the content policy, or a request to another host."""
    faults: list[object] = []
    with browser.new_context(base_url=f"http://{site.address}") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: faults.append(line.text) if "Security Policy" in line.text else None)
        page.on("request", lambda it: None if "http://127.0.0.1:" in it.url else faults.append(it.url))
        yield page
    assert not faults


def click(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).last.click()


def test_the_cluster_page_shows_racks_and_follows_traffic_and_a_death(page: Page, tmp_path: Path) -> None:
    with DfsNodes(tmp_path, {"dfs.namenode.dead-after": "5s"}) as nodes:
        page.goto(f"http://{nodes.address}/")
        expect(page.locator(".racks")).to_contain_text("/default-rack3 nodes")
        expect(page.locator(".verdict")).to_have_text("Healthy")

        def shows_writes() -> bool:
            nodes.dfs("put", "-f", "-", "/file", stdin=bytes(1000))
            return page.locator(".legend .written").inner_text() != "Written 0 B/s"

        eventually(shows_writes)

        address, victim = next(iter(nodes.datanodes.items()))
        victim.kill()
        expect(page.locator(".node", has_text=address)).to_contain_text("dead")
        expect(page.locator(".tiles")).to_contain_text("At risk1 block short of replicas")
    expect(page.get_by_role("alert")).to_have_text("The namenode does not answer.")


def test_a_file_is_uploaded_shown_as_text_downloaded_and_deleted(page: Page, site: Cluster) -> None:
    name = f"{MARKUP}.html"
    page.goto("/#/files/")
    click(page, "New folder")
    page.get_by_label("Name", exact=True).fill(MARKUP)
    click(page, "Create")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator(".empty")).to_be_visible()
    for content, shown in [(SCRIPT, "table"), (b"other", ".uploads .bad")]:
        page.locator("[type=file]").set_input_files({"name": name, "mimeType": "text/html", "buffer": content})
        expect(page.locator(shown)).to_contain_text(name)

    page.get_by_role("link", name=name).click()
    expect(page.locator("pre")).to_have_text(SCRIPT.decode())
    link = page.get_by_role("link", name="Download")
    with page.expect_download() as download:
        link.click()
    assert download.value.path().read_bytes() == SCRIPT
    # Its own address gives a download too, and not a page.
    with page.expect_download():
        page.evaluate("url => { location = url }", link.get_attribute("href"))

    click(page, "Delete")
    click(page, "Delete")
    expect(page.locator(".empty")).to_be_visible()
    assert not site.dfs("find", "/", "-name", "*.html").stdout


def test_the_map_of_blocks_has_every_replica(page: Page, site: Cluster) -> None:
    site.dfs("put", "-Ddfs.blocksize=1k", "-Ddfs.replication=2", "-", "/blocks", stdin=bytes(66 << 10))
    page.goto("/#/files/blocks")
    expect(page.locator(".blocks i")).to_have_count(2 * 64)
    expect(page.locator("pre")).to_contain_text("0010  00 00")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".blocks i")).to_have_count(2 * 2)


def test_a_long_directory_comes_in_pages(page: Page, site: Cluster) -> None:
    site.dfs("mkdir", "-p", *(f"/long/{number:03}" for number in range(130)))
    page.goto("/#/files/long")
    expect(page.locator("tbody tr")).to_have_count(100)
    page.get_by_role("link", name="Next").click()
    expect(page.locator("tbody a")).to_have_text([str(number) for number in range(100, 130)])
    page.goto("/#/files/absent")
    expect(page.get_by_role("alert")).to_contain_text("/absent")


def test_a_job_is_submitted_and_followed_to_its_output(page: Page, site: Cluster) -> None:
    page.goto("/#/jobs")
    click(page, "Run a job")
    listed = site.dfs("job", "--help").stdout.decode().split("Built-in jobs:\n")[1].split("\n\n")[0]
    assert set(page.locator("option").all_inner_texts()) == {line.split()[0] for line in listed.splitlines()}
    page.get_by_label("Inputs").fill("/words")
    page.get_by_label("Output").fill("/counted")
    click(page, "Run")
    expect(page.locator("dialog").get_by_role("alert")).to_contain_text("/words")

    site.dfs("put", "-", "/words", stdin=b"b a b\n")
    click(page, "Run")
    expect(page.locator("h1")).to_have_text("wordcount succeeded")
    expect(page.locator(".counters")).to_contain_text("Map output records3")
    expect(page.locator(".timeline path.local")).to_have_count(1)
    page.get_by_role("link", name="/counted").click()
    page.get_by_role("link", name="part-r-00000").click()
    expect(page.locator("pre")).to_have_text("a\t1\nb\t2\n")


def test_a_running_job_shows_its_log_as_text_and_is_killed(page: Page, site: Cluster) -> None:
    site.dfs("put", "-", "/markup", stdin=f"{MARKUP}\n".encode())
    request = {"job": "streaming", "inputs": ["/markup"], "output": "/never", "mapper": "sh -c 'cat >&2; sleep 600'"}
    requests.post(f"http://{site.address}/api/v1/jobs", json=request | {"config": {"mapreduce.job.name": MARKUP}})
    page.goto("/#/jobs")
    page.get_by_role("link", name=MARKUP).click()
    page.get_by_text("m_000000_0").click()
    expect(page.locator("details[open] pre")).to_have_text(MARKUP)
    click(page, "Kill")
    click(page, "Kill")
    expect(page.locator("h1")).to_have_text(f"{MARKUP} killed")
    expect(page.locator(".timeline path.killed").first).to_be_visible()


def test_every_view_fits_a_phone_in_both_themes(page: Page, site: Cluster) -> None:
    long = "/" + "w" * 200
    site.dfs("put", "-", long, stdin=b"w" * 1000)
    job = re.findall(r"job_\w+", site.dfs("job", "run", "sort", long, f"{long}-out").stderr.decode())[0]
    page.set_viewport_size({"width": 360, "height": 700})
    views = {"": ".node", "files/": "table", f"files{long}": "pre", "jobs": "table", f"jobs/{job}": ".counters"}
    for view, last in views.items():
        page.goto(f"/#/{view}")
        page.locator(last).first.wait_for()
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360, view
    for theme, colour in [("light", "rgb(245, 246, 250)"), ("dark", "rgb(13, 16, 23)")]:
        page.emulate_media(color_scheme=theme)
        expect(page.locator("body")).to_have_css("background-color", colour)


def sign_in(page: Page, token: str) -> None:
    page.get_by_label("Token").fill(token)
    click(page, "Sign in")


def test_a_browser_from_elsewhere_signs_in_with_a_token_and_out(page: Page, site: Cluster, tmp_path: Path) -> None:
    site.dfs("mkdir", "/alice")
    site.dfs("chown", "alice", "/alice")
    token = site.dfs("token", "create", "alice", "--out", tmp_path / "token").stdout.decode().strip()
    urls: list[str] = []
    page.on("request", lambda request: urls.append(request.url))
    page.context.set_extra_http_headers({"X-Forwarded-For": "192.0.2.1"})
    page.goto("/#/files/alice")
    sign_in(page, token[1:])
    expect(page.get_by_role("alert")).to_contain_text("was not issued by this cluster")
    sign_in(page, token)
    expect(page.locator("#user")).to_have_text("alice")

    page.locator("[type=file]").set_input_files({"name": "mine", "mimeType": "text/plain", "buffer": b"text"})
    page.get_by_role("link", name="mine").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("mine", b"text")
    assert site.dfs("stat", "%u", "/alice/mine").stdout == b"alice\n"
    assert not page.context.cookies()
    assert not any(token in url for url in urls)

    click(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("() => sessionStorage.length") == 0


def test_a_local_browser_takes_a_token_and_asks_again_once_that_is_revoked(
    page: Page, site: Cluster, tmp_path: Path
) -> None:
    token = site.dfs("token", "create", "bob", "--out", tmp_path / "token").stdout.decode().strip()
    page.goto("/#/jobs")
    click(page, "Sign in")
    sign_in(page, token)
    expect(page.locator("#user")).to_have_text("bob")
    site.dfs("token", "revoke", tmp_path / "token")
    expect(page.locator(".sign-in")).to_contain_text("has been revoked")


def test_another_site_may_link_to_the_pages_but_not_call_the_cluster(page: Page, site: Cluster) -> None:
    page.goto(f'data:text/html,<a href="http://{site.address}/">pages</a>')
    page.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("Cluster")
    page.goto(f'data:text/html,<a href="http://{site.address}/api/v1/cluster">call</a>')
    page.get_by_role("link").click()
    expect(page.locator("body")).to_contain_text("from another site")


def test_many_nodes_are_summed_up_by_rack_and_listed_in_pages(page: Page, tmp_path: Path) -> None:
    with Dfs(tmp_path, datanodes=51) as large:
        page.goto(f"http://{large.address}/")
        expect(page.locator(".rack-sums")).to_contain_text("51 nodes")
        page.get_by_role("link", name="/default-rack").click()
        expect(page.locator("tbody tr")).to_have_count(50)
        page.get_by_role("link", name="Next").click()
        expect(page.locator("tbody tr")).to_have_count(1)
        last = page.locator("tbody code").inner_text()
        large.dfs("admin", "decommission", last)
        page.get_by_role("link", name="Cluster").click()
        expect(page.locator(".card", has_text="Datanodes out of order").locator("code")).to_have_text(last)
