//! Jobs on real clusters. The engine's own tests are in `mrengine/tests`, and a user's program runs in `interop/`.

mod bad_input;
mod distcp;
mod faults;
mod gate;
mod rest;
mod running;
mod streaming;
mod tera;

use std::collections::BTreeMap;
use std::fs;

use dfs_client::Credentials;
use dfs_mrengine::{JobClient, JobId, JobState, JobStatus};

use crate::harness::{Cluster, Outcome, wait_for, wait_until};

const JOB_COUNTERS: &str = "Job Counters";

/// A cluster with so many workers, of so many slots each.
fn workers(count: usize, slots: usize, settings: &[&str]) -> Cluster {
    let mut cluster = Cluster::with(0, settings);
    for _ in 0..count {
        cluster.add_datanode(&["--slots", &slots.to_string()]);
    }
    cluster
}

fn client(cluster: &Cluster) -> JobClient {
    JobClient::new(&cluster.config(), Credentials::user(dfs_protocol::os_user())).unwrap()
}

/// Runs `dfs` with the words of `line`, in which quotes group.
fn dfs(cluster: &Cluster, line: &str) -> Outcome {
    cluster.dfs(&shlex::split(line).unwrap().iter().map(String::as_str).collect::<Vec<_>>())
}

/// The part files in `dir`, one after the other.
#[track_caller]
fn output(cluster: &Cluster, dir: &str) -> String {
    String::from_utf8(cluster.cat(&format!("{dir}/part-*"))).unwrap()
}

#[track_caller]
fn names(cluster: &Cluster, dir: &str) -> Vec<String> {
    client(cluster).filesystem().list(dir).unwrap().iter().map(|entry| entry.name().to_owned()).collect()
}

/// The value of a counter that a job's command printed.
#[track_caller]
fn counter(outcome: &Outcome, name: &str) -> u64 {
    let value = outcome.stderr.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('='));
    value.unwrap_or_else(|| panic!("no {name} in {}", outcome.stderr)).parse().unwrap()
}

/// Seeded lines of words, and what `wordcount` makes of them.
fn text_and_counts(lines: usize) -> (String, String) {
    let (mut rng, mut counts, mut text) = (fastrand::Rng::with_seed(4), BTreeMap::<_, u32>::new(), String::new());
    for end in [' ', ' ', '\t', '\n'].repeat(lines) {
        let word = format!("w{}", rng.u32(..500));
        text += &format!("{word}{end}");
        *counts.entry(word).or_default() += 1;
    }
    (text, counts.iter().map(|(word, count)| format!("{word}\t{count}\n")).collect())
}

#[track_caller]
fn wait_for_status(cluster: &Cluster, id: JobId, what: &str, holds: impl Fn(&JobStatus) -> bool) -> JobStatus {
    let jobs = client(cluster);
    wait_for(what, || jobs.status(id).ok().filter(&holds))
}

#[track_caller]
fn wait_for_success(cluster: &Cluster, id: JobId) -> JobStatus {
    let ended = wait_for_status(cluster, id, "the job's end", |job| job.state.is_final());
    assert_eq!(ended.state, JobState::Succeeded, "{ended:#?}");
    ended
}

/// Waits until no task's process or file is left on the workers that are up, and no staging directory in `/`.
#[track_caller]
fn assert_nothing_is_left(cluster: &Cluster) {
    for node in &cluster.datanodes {
        let tasks = node.dir.join("tasks");
        let works_there =
            |process: fs::DirEntry| fs::read_link(process.path().join("cwd")).is_ok_and(|dir| dir.starts_with(&tasks));
        wait_until("the tasks' processes to end", || !fs::read_dir("/proc").unwrap().flatten().any(works_there));
        // A worker keeps its latest programs.
        let is_kept = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with("program-");
        wait_until("the tasks' files to go", || !node.is_up() || fs::read_dir(&tasks).unwrap().flatten().all(is_kept));
    }
    let is_staging = |name: &String| name.starts_with('.') && name != ".jobs";
    wait_until("staging directories to go", || !names(cluster, "/").iter().any(is_staging));
    assert_eq!(names(cluster, "/.jobs/running"), [""; 0]);
}
