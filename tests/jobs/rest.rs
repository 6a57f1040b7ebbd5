//! `/api/v1/jobs`, as a program in another language would call it.

use dfs_client::blocking::block_on;
use dfs_mrengine::{JobArgs, Storage, builtin};
use serde_json::{Value, json};

use super::*;

/// Sends `METHOD PATH`, where the path follows `/api/v1/`, and gives the status and the JSON of the answer.
fn call(cluster: &Cluster, line: &str, body: impl ToString) -> (u16, Value) {
    let (method, path) = line.split_once(' ').unwrap();
    let request =
        dfs_protocol::http::client().request(method.parse().unwrap(), cluster.http(&format!("/api/v1/{path}")));
    block_on(async {
        let reply = request.body(body.to_string()).send().await.unwrap();
        (reply.status().as_u16(), reply.json().await.unwrap_or_default())
    })
}

#[track_caller]
fn submit(cluster: &Cluster, request: Value) -> String {
    let (status, job) = call(cluster, "POST jobs", request);
    assert_eq!(status, 201, "{job}");
    job["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn run(cluster: &Cluster, request: Value) -> Value {
    call(cluster, &format!("GET jobs/{}?wait=60", submit(cluster, request)), "").1
}

#[test]
fn built_in_and_streaming_jobs_run() {
    let cluster = workers(1, 2, &[]);
    cluster.put("/in", b"b a b\n");
    cluster.put("/up.sh", b"echo said >&2; tr a-z A-Z");

    let config = json!({"mapreduce.job.reduces": "2"});
    let job = run(&cluster, json!({"job": "wordcount", "inputs": ["/in"], "output": "/counts", "config": config}));
    assert_eq!((&job["state"], &job["progress"]), (&json!("succeeded"), &json!(1.0)), "{job}");
    assert_eq!(job["counters"]["Map-Reduce Framework"]["Map output records"], 3);
    assert_eq!(output(&cluster, "/counts"), "a\t1\nb\t2\n");

    let request = json!({
        "job": "streaming", "inputs": ["/counts"], "output": "/upper", "files": ["/up.sh"], "reducer": "sh up.sh"
    });
    let id = run(&cluster, request)["id"].as_str().unwrap().to_owned();
    assert_eq!(output(&cluster, "/upper"), "A\t1\nB\t2\n");
    assert_eq!(call(&cluster, &format!("GET jobs/{id}/logs"), "").1["items"][0]["stderr"], "said\n");

    let id = submit(&cluster, json!({"job": "streaming", "inputs": ["/in"], "output": "/x", "mapper": "sleep 600"}));
    assert_eq!(call(&cluster, &format!("POST jobs/{id}/kill"), "").1["state"], "killed");
    let states: Vec<_> = client(&cluster).list().unwrap().iter().map(|job| job.state).collect();
    assert_eq!(states, [JobState::Killed, JobState::Succeeded, JobState::Succeeded]);
    assert_nothing_is_left(&cluster);
}

#[test]
fn a_bad_request_gets_its_status_and_its_cause() {
    let cluster = workers(1, 2, &[]);
    cluster.put("/in", b"a\n");
    let wrong_digest = format!("PUT job-files/{}", "0".repeat(64));
    let cases = [
        ("POST jobs", "{", 400, "bad job request"),
        ("POST jobs", r#"{"job": "wordcount", "input": "/in"}"#, 400, "unknown field"),
        ("POST jobs", r#"{"job": "wordcount", "inputs": ["/in"]}"#, 400, "output"),
        ("POST jobs", r#"{"job": "none", "inputs": ["/in"], "output": "/out"}"#, 400, "no built-in job"),
        ("POST jobs", r#"{"job": "sort", "inputs": ["/none"], "output": "/out"}"#, 404, "/none"),
        ("POST jobs", r#"{"job": "sort", "inputs": ["/in"], "output": "/in"}"#, 409, "already exists"),
        ("POST jobs?user.name=guest", r#"{"job": "sort", "inputs": ["/in"], "output": "/out"}"#, 403, "guest"),
        ("GET jobs/job_1_0001", "", 404, "there is no job"),
        ("GET jobs/seven", "", 400, "is not a job id"),
        ("GET jobs/job_1_0001?wait=-1", "", 400, "seconds"),
        (&wrong_digest, "content", 400, "SHA-256"),
    ];
    for (line, body, status, cause) in cases {
        let answer = call(&cluster, line, body);
        assert!(answer.0 == status && answer.1.to_string().contains(cause), "{line} {body}: {answer:?}");
    }
    assert!(client(&cluster).list().unwrap().is_empty());
}

#[test]
fn a_mistyped_setting_is_warned_of_once_however_the_job_came() {
    let cluster = workers(1, 2, &[]);
    cluster.put("/in", b"a\n");
    let request = json!({"job": "sort", "inputs": ["/in"], "output": "/out", "config": {"dfs.replicaton": "2"}});
    let typo = "dfs.replicaton is not a setting; did you mean dfs.replication?";
    assert_eq!(run(&cluster, request)["warnings"], json!([typo]));
    assert_eq!(dfs(&cluster, "job run sort -Ddfs.replicaton=2 /in /again").ok().stderr.matches(typo).count(), 1);
}

#[test]
fn a_program_that_cannot_run_on_the_workers_is_told_so() {
    let cluster = workers(1, 2, &[]);
    cluster.put("/in", b"a\n");
    let storage = Storage::Cluster(client(&cluster).filesystem().clone());
    let plan = builtin::require("sort").unwrap().plan(&JobArgs::new(["/in"], "/out"), &storage, 1).unwrap();
    let programs = [
        ("\x7fELF for another machine", "Exec format error"),
        ("#!/lib/absent-loader\n", "loader"),
        ("#!/bin/sh\necho 'libfoo.so: cannot open shared object file' >&2; exit 127", "libfoo.so"),
    ];
    for (program, cause) in programs {
        let sha256 = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(program));
        assert_eq!(call(&cluster, &format!("PUT job-files/{sha256}"), program).0, 201);

        let error = run(&cluster, json!({"program": {"sha256": sha256, "plan": plan}}))["error"].to_string();

        assert!(error.contains("the job's program cannot run on this worker") && error.contains(cause), "{error}");
    }
    assert_nothing_is_left(&cluster);
}
