//! Runs the transcripts in `scripts/`. `UPDATE_GOLDEN=1` rewrites them with what was printed.
//!
//! A line that starts with `$ ` is a command for `sh`. After it come its stdout and stderr, and then its exit code in
//! brackets unless that is 0. Commands run as `alice`, who owns `/`; `sudo` runs one as the superuser.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::harness::{Cluster, Run};

const PRELUDE: &str = r#"exec 2>&1; umask 022; sudo() { (unset HADOOP_USER_NAME; "$@"); }"#;

fn sh(cluster: &Cluster, line: &str) -> String {
    let bin = Path::new(env!("CARGO_BIN_EXE_dfs")).parent().unwrap();
    let outcome = Command::new("sh")
        .args(["-c", &format!("{PRELUDE}; {line}")])
        .current_dir(cluster.local())
        .env_clear()
        .env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()))
        .envs([("DFS_URL", cluster.url().as_str()), ("HADOOP_USER_NAME", "alice"), ("TZ", "UTC"), ("LC_ALL", "C")])
        .run();
    let printed = String::from_utf8_lossy(&outcome.stdout)
        .replace(&cluster.namenode.address, "NAMENODE")
        .replace(cluster.local().to_str().unwrap(), "/LOCAL");
    let mut printed: String = printed.lines().map(|line| mask_recent_time(line) + "\n").collect();
    if outcome.code != Some(0) {
        printed += &format!("[{}]\n", outcome.code.unwrap());
    }
    printed
}

/// Scripts set times before 2020 when they want to see them.
fn mask_recent_time(line: &str) -> String {
    const MASK: &str = "YYYY-MM-DD hh:mm";
    let is_time = |text: &str| jiff::civil::DateTime::strptime("%Y-%m-%d %H:%M", text).is_ok() && text > "2020";
    match (0..line.len()).filter_map(|at| line.get(at..at + MASK.len())).find(|text| is_time(text)) {
        Some(time) => line.replace(time, MASK),
        None => line.to_owned(),
    }
}

fn check(name: &str, settings: &[&str]) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/shell/scripts/{name}.txt"));
    let expected = fs::read_to_string(&file).unwrap();
    let cluster = Cluster::with(2, settings);
    assert_eq!(sh(&cluster, "sudo dfs chown alice:staff /"), "");
    let mut actual = String::new();
    for line in expected.lines() {
        if let Some(command) = line.strip_prefix("$ ") {
            actual += &format!("{line}\n{}", sh(&cluster, command));
        } else if line.starts_with("## ") {
            actual += &format!("{}{line}\n", if actual.is_empty() { "" } else { "\n" });
        }
    }
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        return fs::write(file, actual).unwrap();
    }
    for (actual, expected) in actual.split("\n$ ").zip(expected.split("\n$ ")) {
        assert!(actual == expected, "in {name}.txt\n--- expected\n$ {expected}\n--- got\n$ {actual}");
    }
}

macro_rules! scripts {
    ($($name:ident $settings:expr,)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name), &$settings);
        }
    )*};
}

scripts! {
    attributes [],
    copying [],
    editing [],
    listing [],
    local_disk [],
    moving [],
    trash ["fs.trash.interval=60"],
    usage [],
}
