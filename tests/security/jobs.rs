//! Whose rights a job's tasks have, in the filesystem and on the worker.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use super::{Pass, send};
use crate::harness::{Cluster, Outcome, Run, wait_until};

/// A cluster in which everyone may make files, with `/in` for all to read and `/private` for the superuser.
fn shared_cluster(datanodes: usize, settings: &[&str]) -> Cluster {
    let cluster = Cluster::with(datanodes, settings);
    cluster.put("/in", b"b a\nb\n");
    cluster.put("/private", b"secret\n");
    cluster.dfs(&["chmod", "600", "/private"]).ok();
    cluster.dfs(&["chmod", "1777", "/"]).ok();
    cluster
}

/// Runs `script` as a job's one map, and gives what it prints.
fn script(cluster: &Cluster, pass: &Pass, script: &str) -> Outcome {
    let output = format!("/out-{}", fastrand::u32(..));
    fs::write(cluster.local().join("script"), format!("#!/bin/sh\ncat >/dev/null\n{script}\nexit 0\n")).unwrap();
    let job =
        format!("job stream -Dmapreduce.job.reduces=0 -files script -mapper ./script -input /in -output {output}");
    let outcome = pass.dfs(cluster, &Vec::from_iter(job.split(' ')));
    if outcome.code == Some(0) { pass.dfs(cluster, &["cat", &format!("{output}/part-*")]) } else { outcome }
}

fn is_root() -> bool {
    let is_root = rustix::process::geteuid().is_root();
    if !is_root {
        eprintln!("not run: only root can start a process as another user");
    }
    is_root
}

#[test]
fn tasks_reach_files_as_their_submitter_for_as_long_as_the_job_runs() {
    let cluster = shared_cluster(2, &["dfs.jobs.trusted=true"]);
    let (alice, bob) = (Pass::new(&cluster, "alice", &["--jobs"]), Pass::new(&cluster, "bob", &[]));
    bob.dfs(&cluster, &["job", "run", "wordcount", "/in", "/out"]).fails_with("--jobs");
    alice.dfs(&cluster, &["job", "run", "wordcount", "/private", "/out"]).fails_with("Permission denied: user=alice");
    let binary = env!("CARGO_BIN_EXE_dfs");
    let kept = cluster.local().join("kept.token");
    let printed = script(
        &cluster,
        &alice,
        &format!(
            "cp $HADOOP_TOKEN_FILE_LOCATION {}; export HADOOP_USER_NAME=root\n\
             {binary} touchz /by-task; {binary} cat /private 2>&1; {binary} job run wordcount /in /nested 2>&1",
            kept.display()
        ),
    );
    let printed = printed.text();
    assert!(printed.contains("Permission denied: user=alice") && printed.contains("may not run jobs"), "{printed}");
    assert_eq!(cluster.dfs(&["stat", "%u", "/by-task"]).text(), "alice\n");
    let kept = Pass { url: String::new(), file: kept };
    wait_until("the job's token to lapse", || kept.dfs(&cluster, &["ls", "/"]).stderr.contains("job that has ended"));

    let token = dfs_client::Token::read_file(&kept.file).unwrap()[0].to_url();
    let another_jobs =
        format!("http://{}/internal/shuffle/job_1_0001/a/0?delegation={token}", cluster.datanodes[0].address);
    assert_eq!(send("GET", &another_jobs, &[]).status, 403);
    assert_eq!(bob.dfs(&cluster, &["job", "list", "--json"]).text().trim(), "[]");
}

#[test]
fn each_users_tasks_have_a_uid_of_their_own() {
    if !is_root() {
        return;
    }
    let cluster = shared_cluster(2, &[]);
    fs::set_permissions(cluster.local().parent().unwrap(), Permissions::from_mode(0o755)).unwrap();
    let [alice, bob, root] = ["alice", "bob", "root"].map(|user| Pass::new(&cluster, user, &["--jobs"]));
    let (namenode, datanode) = (cluster.namenode.dir.display(), cluster.datanodes[0].dir.display());
    let look = format!("id -u; id -G; cat {namenode}/secret 2>&1; ls {datanode} 2>&1; echo \"[$CARGO_MANIFEST_DIR]\"");
    let [of_alice, of_bob, of_root] = [&alice, &bob, &root].map(|pass| script(&cluster, pass, &look).text());
    let ids = |printed: &str| Vec::from_iter(printed.lines().take(2).map(|line| line.trim().to_owned()));
    assert!(ids(&of_alice)[0] != ids(&of_bob)[0] && ids(&of_root)[0] == "0");
    for printed in [of_alice, of_bob] {
        assert!(ids(&printed)[0] != "0" && ids(&printed)[0] == ids(&printed)[1], "{printed}");
        assert!(printed.matches("Permission denied").count() == 2 && printed.contains("[]"), "{printed}");
    }

    // Several maps and reducers, so that output crosses between the workers.
    let job = [
        "job",
        "run",
        "wordcount",
        "-Dmapreduce.input.fileinputformat.split.maxsize=2",
        "--reducers",
        "4",
        "/in",
        "/out",
    ];
    alice.dfs(&cluster, &job).ok();
    let counted = alice.dfs(&cluster, &["cat", "/out/part-*"]).text();
    assert_eq!(std::collections::BTreeSet::from_iter(counted.lines()), ["a\t1", "b\t2"].into());
}

#[test]
fn a_worker_that_cannot_switch_uid_refuses_users_tasks() {
    if !is_root() {
        return;
    }
    let mut cluster = Cluster::with(0, &[]);
    cluster.add_datanode(&["--slots", "0"]);
    cluster.put("/in", b"line\n");
    cluster.dfs(&["chmod", "1777", "/"]).ok();
    // The build directory may be closed to the worker's user.
    let home = tempfile::tempdir().unwrap();
    Command::new("cp")
        .arg(env!("CARGO_BIN_EXE_dfs"))
        .arg(cluster.namenode.dir.join("secret"))
        .arg(home.path())
        .run()
        .ok();
    [home.path(), &home.path().join("secret")].iter().for_each(|path| chown(path, Some(54_321), None).unwrap());
    let mut worker = Command::new(home.path().join("dfs"));
    worker.args("datanode --dir data --listen 127.0.0.1:0 --secret-file secret --namenode".split(' '));
    worker.arg(&cluster.namenode.address).current_dir(&home).uid(54_321).gid(54_321);
    let mut worker = Killed(worker.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    assert!(BufReader::new(worker.0.stdout.take().unwrap()).lines().next().unwrap().unwrap().starts_with("ready"));

    script(&cluster, &Pass::new(&cluster, "alice", &["--jobs"]), "id -u").fails_with("dfs.jobs.trusted=true");
    assert_eq!(script(&cluster, &Pass::new(&cluster, "root", &["--jobs"]), "id -u").text().trim(), "54321");
}

struct Killed(Child);

impl Drop for Killed {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}
