"""Calls `/api/v1` and checks each request and answer against the OpenAPI document that the server gives."""

import hashlib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jsonschema
import pytest
import requests

from rig.clusters import Dfs
from rig.process import eventually

WORDCOUNT = {"job": "wordcount", "inputs": ["/in"], "output": "/out"}


class Api:
    def __init__(self, cluster: Dfs) -> None:
        self.cluster = cluster
        self.document = requests.get(f"http://{cluster.address}/api/v1/openapi.json").json()
        self.uncalled = {(method, path) for path, item in self.document["paths"].items() for method in item}

    def validate(self, value: object, content: dict[str, Any]) -> None:
        strict = {"unevaluatedProperties": False, "components": self.document["components"]}
        jsonschema.Draft202012Validator(content["schema"] | strict).validate(value)

    def call(self, line: str, status: int = 200, names: dict[str, str] | None = None, **options: Any) -> Any:
        """Sends `METHOD /path/{name}`, and gives the answer if it has that status and is as documented."""
        method, path = line.lower().replace(" ", " /api/v1").split()
        operation = self.document["paths"][path][method]
        documented = {parameter["name"] for parameter in operation.get("parameters", [])} | {"user.name"}
        assert {*options.get("params", {}), *options.get("headers", {}), *(names or {})} <= documented
        if "json" in options and status < 400:
            self.validate(options["json"], operation["requestBody"]["content"]["application/json"])
        reply = requests.request(method, f"http://{self.cluster.address}{path.format(**names or {})}", **options)
        assert reply.status_code == status, reply.text
        self.uncalled.discard((method, path))
        response = operation["responses"][str(status) if status < 400 else "default"]
        assert response["description"]
        if "content" not in response:
            assert not reply.content
            return None
        content = response["content"][reply.headers["content-type"]]
        if "schema" not in content:
            return reply.content
        values = [json.loads(line) for line in reply.text.splitlines()]
        for value in values:
            self.validate(value, content)
        return values[-1]

    def submit(self, key: str, request: dict[str, Any], status: int = 201, user: str | None = None) -> Any:
        return self.call(
            "POST /jobs", status, json=request, headers={"Idempotency-Key": key}, params={"user.name": user}
        )


@pytest.fixture
def api(tmp_path: Path) -> Iterator[Api]:
    with Dfs(tmp_path) as cluster:
        cluster.dfs("put", "-", "/in", stdin=b"a b a\n")
        yield Api(cluster)


def test_every_documented_operation_answers_as_documented(api: Api) -> None:
    streaming = {"job": "streaming", "inputs": ["/in"], "output": "/out", "mapper": "sh -c 'echo said >&2; cat'"}
    job = {"id": api.call("POST /jobs", 201, json=streaming)["id"]}
    assert api.call("GET /jobs/{id}", names=job, params={"wait": 60})["state"] == "succeeded"
    assert api.call("GET /jobs/{id}/logs", names=job)["items"][0]["stderr"] == "said\n"
    attempts = api.call("GET /jobs/{id}/attempts", names=job)["items"]
    seen = [(attempt["attempt"], attempt["locality"], attempt["state"]) for attempt in attempts]
    assert seen == [("m_000000_0", "local", "succeeded"), ("r_000000_0", None, "succeeded")]
    assert api.call("GET /jobs/{id}/timeline", names=job)["attempts"] == 2
    api.call("POST /jobs/{id}/kill", names=job)
    api.call("GET /jobs")
    api.call("GET /slots")
    file = {"sha256": hashlib.sha256(b"x").hexdigest()}
    api.call("POST /job-files/{sha256}", 404, file)
    api.call("PUT /job-files/{sha256}", 201, file, data=b"x")
    api.call("POST /job-files/{sha256}", 200, file)

    assert api.call("GET /cluster")["datanodes"] == {"live": 3}
    assert api.call("GET /fsck", params={"path": "/in", "all": "true"})["totals"]["files"] == 1
    api.call("GET /admin/report")
    node = api.call("GET /admin/datanodes")["items"][0]
    api.call("POST /admin/datanodes", json={"recommission": node["id"]})
    api.call("POST /admin/balance", json={"threshold": 100})
    api.call("GET /admin/namenodes")
    api.call("POST /admin/namenodes", 400, json={"add": "no port"})
    assert api.call("POST /admin/backup")
    assert api.call("POST /admin/discard-newer") == 0

    token = {"id": api.call("POST /tokens", 201, json={"user": "alice", "ttl_ms": 60_000})["id"]}
    api.call("POST /tokens/{id}/renew", names=token, json={"ttl_ms": 90_000})
    assert len(api.call("GET /tokens")["items"]) == 1
    api.call("DELETE /tokens/{id}", names=token)
    assert not api.uncalled


def test_every_error_has_one_shape(api: Api) -> None:
    api.call("POST /admin/balance", 415, data="{}")
    api.call("POST /admin/balance", 422, json={})
    api.call("GET /fsck", 400)
    for paging in [{"limit": 0}, {"limit": "many"}, {"limit": 20_001}, {"after": "x"}]:
        api.call("GET /jobs", 400, params=paging)
    for method, path, status in [("GET", "/api/v1/nothing", 404), ("DELETE", "/api/v1/jobs", 405)]:
        reply = requests.request(method, f"http://{api.cluster.address}{path}")
        assert reply.status_code == status
        assert path in reply.json()["RemoteException"]["message"]


def test_pages_of_a_list_hold_each_job_once_while_more_arrive(api: Api) -> None:
    def submit(number: int) -> str:
        return api.call("POST /jobs", 201, json=WORDCOUNT | {"output": f"/out{number}"})["id"]

    submitted = [submit(number) for number in range(4)]
    first = api.call("GET /jobs", params={"limit": 2})
    submit(4)
    second = api.call("GET /jobs", params={"limit": 2, "after": first["next"]})
    assert [job["id"] for job in first["items"] + second["items"]] == submitted[::-1]
    assert second["next"] is None


@pytest.mark.parametrize("route", ["GET /tokens", "GET /admin/datanodes"])
def test_pages_of_tokens_and_of_datanodes_hold_each_once(api: Api, route: str) -> None:
    for _ in range(3):
        api.call("POST /tokens", 201, json={"user": "alice", "ttl_ms": 60_000})
    first = api.call(route, params={"limit": 2})
    second = api.call(route, params={"limit": 2, "after": first["next"]})
    assert (len(first["items"]), len(second["items"]), second["next"]) == (2, 1, None)
    assert len({item["id"] for item in first["items"] + second["items"]}) == 3


def test_an_idempotency_key_starts_one_job_even_across_a_crash(api: Api) -> None:
    api.submit("k", WORDCOUNT | {"inputs": ["/missing"]}, 404)
    with ThreadPoolExecutor() as pool:
        [job] = set(pool.map(lambda _: api.submit("k", WORDCOUNT)["id"], range(6)))
    assert job in api.submit("k", WORDCOUNT | {"output": "/other"}, 400)["RemoteException"]["message"]
    api.cluster.dfs("mkdir", "/guest")
    api.cluster.dfs("chown", "guest", "/guest")
    assert api.submit("k", WORDCOUNT | {"output": "/guest/out"}, user="guest")["id"] != job

    api.cluster.restart()
    eventually(lambda: requests.get(f"http://{api.cluster.address}/api/v1/jobs/{job}").ok)
    assert api.submit("k", dict(reversed(WORDCOUNT.items())))["id"] == job
