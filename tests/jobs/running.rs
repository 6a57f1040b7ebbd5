//! Submitting, following and killing jobs, and how they share a cluster.

use std::io::Read;

use dfs_mrengine::{JobState, JobStatus};

use super::gate::Gate;
use super::*;
use crate::harness::{Run, Server, terminal};

#[test]
fn wordcount_runs_beside_its_blocks() {
    let cluster = workers(3, 2, &["dfs.namenode.fs-limits.min-block-size=0"]);
    let (text, counts) = text_and_counts(4000);
    cluster.command(&["put", "-Ddfs.blocksize=16k", "-", "/in"]).feed(text.as_bytes()).ok();
    let blocks = text.len().div_ceil(16 << 10) as u64;

    let ran = dfs(&cluster, "job run wordcount --reducers 3 /in /out").ok();

    assert_eq!(names(&cluster, "/out"), ["_SUCCESS", "part-r-00000", "part-r-00001", "part-r-00002"]);
    let mut rows: Vec<_> = output(&cluster, "/out").split_inclusive('\n').map(str::to_owned).collect();
    rows.sort();
    assert_eq!(rows.concat(), counts);
    assert_eq!(counter(&ran, "Data-local map tasks"), counter(&ran, "Launched map tasks"));
    assert_eq!((counter(&ran, "Map input records"), counter(&ran, "Shuffled Maps")), (4000, 3 * blocks));
    assert_nothing_is_left(&cluster);
}

#[test]
fn files_of_mixed_sizes_that_share_a_map_are_each_read_once() {
    let cluster = workers(1, 1, &[]);
    let (text, counts) = text_and_counts(20_000);
    let (fs, mut lines) = (client(&cluster).filesystem().clone(), text.split_inclusive('\n'));
    // More than are fetched ahead at once, with empty ones, and one too large to be.
    for (number, count) in (0..40).map(|number| number % 7).chain([19_000, 3, usize::MAX]).enumerate() {
        fs.write(&format!("/in/{number:02}"), String::from_iter(lines.by_ref().take(count)).as_bytes()).unwrap();
    }

    let outcome = dfs(&cluster, "job run wordcount /in /out").ok();

    assert_eq!(output(&cluster, "/out"), counts);
    assert_eq!(counter(&outcome, "Bytes Read"), text.len() as u64);
}

#[test]
fn a_cluster_in_one_process_runs_jobs_and_remembers_them_after_a_restart() {
    let root = tempfile::tempdir().unwrap();
    let mut server = Server::new(&root.path().join("cluster"), &["cluster"]);
    let url = format!("hdfs://{}", server.address);
    let dfs = |args: &[&str], input: &str| crate::harness::dfs(args).env("DFS_URL", &url).feed(input.as_bytes());
    let (text, counts) = text_and_counts(50);
    dfs(&["put", "-", "/in"], &text).ok();
    dfs(&["job", "run", "wordcount", "/in", "/out"], "").ok();

    server.restart();

    assert_eq!(dfs(&["cat", "/out/part-r-00000"], "").text(), counts);
    let listed: Vec<JobStatus> = serde_json::from_str(&dfs(&["job", "list", "--json"], "").text()).unwrap();
    std::assert_matches!(&listed[..], [job] if job.name == "wordcount" && job.state == JobState::Succeeded);
}

#[test]
fn the_shell_lists_describes_and_kills_a_job() {
    let cluster = workers(1, 2, &[]);
    let gate = Gate::new(&cluster, "out", 2);
    gate.open("m_000000");
    let mut command = cluster.command(&["job", "stream", "-Dmapreduce.job.name=held up"]);
    command.args(gate.flags());
    std::thread::scope(|scope| {
        let submitter = scope.spawn(|| command.run());
        let id = wait_for("the job", || client(&cluster).list().unwrap().pop()).id;
        let has_both = |job: &JobStatus| job.maps.done == 1 && job.counters.get("Gate", "Entered") == 2;
        wait_for_status(&cluster, id, "the counter of the map that waits", has_both);

        let list = dfs(&cluster, "job list").text();
        let row: Vec<_> = list.lines().nth(1).unwrap().split_whitespace().collect();
        assert_eq!((row[0], row[1], row[row.len() - 2]), (&*id.to_string(), "running", "held"), "{list}");
        let status = dfs(&cluster, &format!("job status {id}")).text();
        assert!(status.contains("1 of 2 done, 1 running") && status.contains("Entered=2"), "{status}");
        let logs = || dfs(&cluster, &format!("job logs {id}")).text();
        wait_until("the log", || logs().contains("status: at the gate\nm_000001_0 is waiting\n"));

        assert_eq!(dfs(&cluster, &format!("job kill {id}")).text(), format!("Killed job {id}\n"));
        submitter.join().unwrap().fails_with("was killed");
        assert!(logs().contains("m_000001_0 is waiting"), "the history keeps the logs");
    });
    assert_eq!(names(&cluster, "/"), [".jobs", "out-in"]);
    assert_nothing_is_left(&cluster);
}

#[test]
fn a_terminal_gets_a_bar_and_anything_else_plain_lines() {
    let cluster = workers(1, 2, &[]);
    for (name, has_terminal) in [("bar", true), ("lines", false)] {
        let gate = Gate::new(&cluster, name, 1);
        gate.open("m");
        let mut command = cluster.command(&["job", "stream"]);
        command.args(gate.flags());
        let mut screen = if has_terminal {
            terminal(&mut command)
        } else {
            command.stderr(fs::File::create(cluster.local().join("stderr")).unwrap());
            fs::File::open(cluster.local().join("stderr")).unwrap()
        };
        let (mut submitter, mut shown) = (command.spawn().unwrap(), Vec::new());
        wait_until("the progress", || {
            screen.read_to_end(&mut shown).ok();
            String::from_utf8_lossy(&shown).contains("map 100% reduce ")
        });
        gate.open_all();
        assert!(submitter.wait().unwrap().success());
        screen.read_to_end(&mut shown).ok();
        assert_eq!(shown.contains(&0x1b), has_terminal, "{}", String::from_utf8_lossy(&shown));
    }
}

#[test]
fn a_later_job_gets_the_freed_slots_until_it_has_its_share() {
    let cluster = workers(1, 4, &[]);
    let (first, second) = (Gate::new(&cluster, "first", 6), Gate::new(&cluster, "second", 3));
    let first_id = first.submit(&cluster, &[]);
    wait_until("the slots to fill", || first.started() == 4);
    let second_id = second.submit(&cluster, &[]);
    assert_eq!(client(&cluster).status(second_id).unwrap().state, JobState::Queued);

    for (map, shares) in [(0, (4, 1)), (1, (4, 2)), (2, (5, 2))] {
        first.open(&format!("m_00000{map}"));
        wait_until("the slot to be taken", || first.started() + second.started() > 4 + map);
        assert_eq!((first.started(), second.started()), shares);
    }

    for (gate, id, dir) in [(second, second_id, "/second"), (first, first_id, "/first")] {
        gate.open_all();
        wait_for_success(&cluster, id);
        assert_eq!(output(&cluster, dir), gate.expected());
    }
}

#[test]
fn a_job_waits_for_its_first_worker_and_says_so() {
    let mut cluster = workers(1, 0, &[]);
    let gate = Gate::new(&cluster, "out", 1);
    gate.open_all();
    let id = gate.submit(&cluster, &[]);
    let waiting = client(&cluster).status(id).unwrap();
    assert!(waiting.state == JobState::Queued && waiting.warnings[0].contains("no worker"), "{waiting:?}");

    cluster.add_datanode(&[]);

    wait_for_success(&cluster, id);
}

#[test]
fn history_and_shipped_files_expire() {
    let cluster = workers(1, 2, &["mapreduce.jobhistory.max-age-ms=1500"]);
    cluster.put("/in", b"a\n");
    fs::write(cluster.local().join("side"), "shipped\n").unwrap();
    let ran = dfs(&cluster, "job stream -files side -input /in -output /out -mapper 'cat side'").ok();
    let id = ran.stderr.split_whitespace().find(|word| word.starts_with("job_")).unwrap();

    wait_until("the job's files to expire", || client(&cluster).filesystem().glob("/.jobs/*/*").unwrap().is_empty());

    wait_until("the job to be forgotten", || dfs(&cluster, &format!("job status {id}")).stderr.contains("expired"));
    assert_eq!(output(&cluster, "/out"), "shipped\t\n");
}

#[test]
fn what_cannot_run_is_refused_at_once_and_changes_nothing() {
    let mut cluster = workers(1, 2, &[]);
    cluster.put("/in", b"a\n");
    let refusals = [
        ("run wordcount /in /in", "Output directory /in already exists"),
        ("run wordcount /in /in/out", "/in"),
        ("run wordcount /missing /out", "Input path does not exist: /missing"),
        ("run wordcount /in '/*.txt' /out", "/*.txt"),
        ("run wordcount file:///etc/hostname /out", "use --local"),
        ("run wordcount /in", "needs an input and an output"),
        ("run tally /in /out", "no built-in job \"tally\""),
        ("run wordcount -D mapreduce.task.timeout=soon /in /out", "mapreduce.task.timeout"),
        ("run wordcount -files absent /in /out", "absent"),
        ("run wordcount -files hdfs:///absent /in /out", "/absent"),
        ("run wordcount /in --verbose", "--verbose is not an option"),
        ("stream -input /in -output /out -mapper org.apache.hadoop.mapred.lib.RegexMapper", "is Java code"),
        ("status job_1_0001", "there is no job job_1_0001"),
        ("kill 17", "is not a job id"),
    ];
    for (line, cause) in refusals {
        dfs(&cluster, &format!("job {line}")).fails_with(cause);
    }
    dfs(&cluster, "jar mine.jar Main").fails_with("dfs runs no Java code");
    assert_eq!(dfs(&cluster, "job list --json").text(), "[]\n");
    assert!(names(&cluster, "/").iter().all(|name| name == "in" || name == ".jobs"));

    cluster.namenode.kill();
    dfs(&cluster, "job run wordcount /in /out").fails_with(&cluster.namenode.address);
}
