//! Jobs whose attempts fail, hang or crawl, and whose workers, namenode or submitter die.

use std::process::Stdio;

use dfs_mrengine::counters::{MAP_INPUT_RECORDS, TASK};
use rustix::process::Signal;

use super::gate::Gate;
use super::*;
use crate::harness::{Run, files_under};

const QUICK_DEATH: &str = "dfs.namenode.dead-after=3s";
/// Keeps the reducer from fetching before a test has done away with a map's output.
const LATE_REDUCER: (&str, &str) = ("mapreduce.job.reduce.slowstart.completedmaps", "1");

/// Opens the gate, and checks that the job ends as if nothing had happened.
#[track_caller]
fn finish(cluster: &Cluster, gate: &Gate, id: JobId) -> JobStatus {
    gate.open_all();
    let ended = wait_for_success(cluster, id);
    assert_eq!(output(cluster, "/out"), gate.expected());
    let maps = u64::from(ended.maps.total);
    let counted = (ended.counters.get(TASK, MAP_INPUT_RECORDS), ended.counters.get("Gate", "Entered"));
    assert_eq!(counted, (maps, maps + 1), "each task counts once");
    assert_nothing_is_left(cluster);
    ended
}

/// A job whose first map has finished and whose second waits.
fn half_done(cluster: &Cluster) -> (Gate, JobId) {
    let gate = Gate::new(cluster, "out", 2);
    gate.open("m_000000");
    let id = gate.submit(cluster, &[LATE_REDUCER]);
    wait_for_status(cluster, id, "the first map", |job| job.maps.done == 1);
    gate.worker_of(cluster, "m_000001_0");
    (gate, id)
}

#[test]
fn a_failed_attempt_is_retried_on_another_worker() {
    let cluster = workers(2, 1, &[]);
    cluster.put("/in", b"a\tb\n");
    let script = "pwd >&2; echo reporter:counter:G,Runs,1 >&2; cat
        case $mapreduce_task_attempt_id in *_0) kill -9 $PPID ;; esac";
    fs::write(cluster.local().join("flaky"), script).unwrap();

    let line = "job stream -files flaky -input /in -output /out -mapper 'sh flaky' -reducer 'sh flaky'";
    let ran = dfs(&cluster, line).ok();

    assert_eq!(output(&cluster, "/out"), "a\tb\n");
    assert_eq!(["Failed map tasks", "Failed reduce tasks", "Runs"].map(|name| counter(&ran, name)), [1, 1, 2]);
    assert!(ran.stderr.contains("warning: attempt m_000000_0 failed") && ran.stderr.contains("SIGKILL"));
    let jobs = client(&cluster);
    let logs = jobs.logs(jobs.list().unwrap()[0].id).unwrap();
    assert!(logs.len() == 4 && logs[0].worker != logs[1].worker && logs[2].worker != logs[3].worker, "{logs:?}");
    assert_nothing_is_left(&cluster);
}

#[test]
fn a_killed_workers_tasks_die_with_it_and_run_elsewhere() {
    let mut cluster = workers(2, 1, &[QUICK_DEATH]);
    let (gate, id) = half_done(&cluster);
    let victim = gate.worker_of(&cluster, "m_000001_0");

    cluster.datanodes[victim].kill();

    assert_ne!(gate.worker_of(&cluster, "m_000001_1"), victim);
    finish(&cluster, &gate, id);
    cluster.datanodes[victim].start();
    assert_nothing_is_left(&cluster);
}

#[test]
fn a_frozen_worker_is_given_up_and_drops_its_tasks_when_it_wakes() {
    let cluster = workers(2, 1, &[QUICK_DEATH]);
    let (gate, id) = half_done(&cluster);
    let victim = &cluster.datanodes[gate.worker_of(&cluster, "m_000001_0")];

    victim.signal(Signal::STOP);
    gate.worker_of(&cluster, "m_000001_1");
    victim.signal(Signal::CONT);

    finish(&cluster, &gate, id);
}

#[test]
fn a_worker_that_stops_or_restarts_is_not_waited_for() {
    let mut cluster = workers(2, 1, &["dfs.namenode.dead-after=10m"]);
    let (gate, id) = half_done(&cluster);

    let first = gate.worker_of(&cluster, "m_000001_0");
    assert!(cluster.datanodes[first].stop().success());
    let second = gate.worker_of(&cluster, "m_000001_1");
    cluster.datanodes[first].start();
    cluster.datanodes[second].restart();

    finish(&cluster, &gate, id);
}

#[test]
fn map_output_that_died_with_its_worker_is_made_again() {
    let mut cluster = workers(2, 1, &[]);
    let (gate, id) = half_done(&cluster);
    let holder = gate.worker_of(&cluster, "m_000000_0");
    assert_ne!(holder, gate.worker_of(&cluster, "m_000001_0"));

    cluster.datanodes[holder].kill();

    assert_eq!(finish(&cluster, &gate, id).counters.get(JOB_COUNTERS, "Launched map tasks"), 3);
}

#[test]
fn damaged_map_output_is_made_again() {
    let cluster = workers(2, 1, &[]);
    let (gate, id) = half_done(&cluster);
    let files = files_under(&cluster.datanodes[gate.worker_of(&cluster, "m_000000_0")].dir.join("tasks"));
    let file = files.iter().find(|file| file.ends_with("m_000000_0.out")).unwrap();
    let mut bytes = fs::read(file).unwrap();
    let at = bytes.windows(4).position(|window| window == b"line").unwrap();

    bytes[at] ^= 1;
    fs::write(file, bytes).unwrap();

    let ended = finish(&cluster, &gate, id);
    assert!(ended.warnings[0].contains("its output cannot be read"), "{:?}", ended.warnings);
}

#[test]
fn a_straggler_is_overtaken_by_its_duplicate() {
    let cluster = workers(2, 1, &[]);
    let gate = Gate::new(&cluster, "out", 2);
    ["m_000000", "m_000001_1", "r"].iter().for_each(|attempts| gate.open(attempts));

    let id = gate.submit(&cluster, &[("mapreduce.map.speculative", "true")]);

    wait_for_success(&cluster, id);
    assert!(finish(&cluster, &gate, id).counters.get(JOB_COUNTERS, "Killed map tasks") >= 1);
}

#[test]
fn a_hung_attempt_times_out_and_is_retried() {
    let cluster = workers(1, 1, &[]);
    let gate = Gate::new(&cluster, "out", 1);

    let id = gate.submit(&cluster, &[("mapreduce.task.timeout", "1500")]);

    gate.worker_of(&cluster, "m_000000_1");
    let ended = finish(&cluster, &gate, id);
    assert!(ended.warnings[0].contains("timed out: no progress for 1.5s"), "{:?}", ended.warnings);
}

#[test]
fn a_job_outlives_its_submitter() {
    let cluster = workers(1, 2, &[]);
    let gate = Gate::new(&cluster, "out", 2);
    let mut submitter = cluster.command(&["job", "stream"]).args(gate.flags()).stderr(Stdio::null()).spawn().unwrap();
    gate.worker_of(&cluster, "m_000000_0");

    submitter.kill().unwrap();
    submitter.wait().unwrap();

    finish(&cluster, &gate, client(&cluster).list().unwrap()[0].id);
}

#[test]
fn a_job_and_its_submitter_outlive_the_namenode() {
    let mut cluster = workers(2, 1, &[]);
    let gate = Gate::new(&cluster, "out", 2);
    gate.open("m");
    let mut command = cluster.command(&["job", "stream"]);
    command.args(gate.flags());
    let submitter = std::thread::spawn(move || command.run());
    gate.worker_of(&cluster, "r_000000_0");
    let id = client(&cluster).list().unwrap()[0].id;
    let half_a_record = format!("/.jobs/running/.{id}.0._COPYING_");
    drop(client(&cluster).filesystem().create(&half_a_record, &Default::default()).unwrap());

    cluster.namenode.restart();

    finish(&cluster, &gate, id);
    assert_eq!(counter(&submitter.join().unwrap().ok(), "Entered"), 3);
}

#[test]
fn an_output_that_appears_meanwhile_is_left_alone() {
    let cluster = workers(1, 2, &[]);
    let (gate, id) = half_done(&cluster);

    client(&cluster).filesystem().write("/out/mine", b"mine").unwrap();
    gate.open_all();

    let ended = wait_for_status(&cluster, id, "the job's end", |job| job.state.is_final());
    assert!(ended.error.unwrap().contains("cannot publish the output"));
    assert_eq!(names(&cluster, "/out"), ["mine"]);
    assert_nothing_is_left(&cluster);
}
