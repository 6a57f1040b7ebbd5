//! What helps a person at the command line: examples, suggestions, completions, `dfs config` and the log's format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Cluster, Run, dfs};

/// Every command, as the completion script for bash lists them.
fn commands() -> Vec<Vec<String>> {
    let script = dfs(&["completions", "bash"]).run().text();
    let mut commands = BTreeMap::from([("dfs", Vec::new())]);
    // Each is a case `PARENT,NAME)` that sets `cmd="ID"`.
    let lines: Vec<_> = script.lines().map(str::trim).collect();
    for pair in lines.windows(2) {
        if let Some((parent, name)) = pair[0].strip_suffix(')').and_then(|case| case.split_once(','))
            && let Some(id) = pair[1].strip_prefix("cmd=")
            && let Some(words) = commands.get(parent).filter(|_| name != "help")
        {
            commands.insert(id.trim_matches('"'), [&words[..], &[name.to_owned()]].concat());
        }
    }
    commands.into_values().collect()
}

fn settings(command: &mut Command) -> Vec<Value> {
    serde_json::from_str(&command.args(["config", "--json"]).run().text()).unwrap()
}

#[test]
fn the_help_of_every_command_has_an_example_of_it() {
    let commands = commands();
    assert!(commands.len() > 70 && commands.contains(&vec!["admin".to_owned(), "open-files".to_owned()]));
    for words in commands {
        let help = dfs(&words).arg("--help").run().text();
        assert!(help.contains(&format!("Example:\n  dfs {}", words.join(" "))), "{words:?}: {help}");
    }
}

#[test]
fn help_knows_the_commands_that_are_not_for_files() {
    assert_eq!(dfs(&["help", "admin", "report"]).run().text(), dfs(&["admin", "report", "--help"]).run().text());
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = dfs(&["completions", "bash"]).run().text();
    for (line, completed) in
        [("mkd", "mkdir"), ("mkdir -", "-p"), ("job run wordc", "wordcount"), ("admin balance --thr", "--threshold")]
    {
        let ask = format!(
            r#"COMP_WORDS=(dfs {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _dfs dfs "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        assert_eq!(Command::new("bash").feed(format!("{script}\n{ask}").as_bytes()).text().trim(), completed);
    }
}

#[test]
fn a_mistyped_command_or_setting_gets_a_suggestion() {
    dfs(&["mkdri", "/a"]).run().fails_with("did you mean `dfs mkdir`?");
    dfs(&["-copyfromlocal"]).run().fails_with("did you mean `dfs copyFromLocal`?");
    dfs(&["admin", "repotr"]).run().fails_with("did you mean `dfs admin report`?");
    dfs(&["job", "run", "wordcont"]).run().fails_with("did you mean `dfs job run wordcount`?");
    let warning = dfs(&["version", "-Ddfs.replicaton=2", "-Ddfs.namenode.name.dir=/x"]).run().ok().stderr;
    assert_eq!(warning, "dfs: warning: dfs.replicaton is not a setting; did you mean dfs.replication?\n");
}

#[test]
fn a_missing_config_directory_is_refused() {
    dfs(&["--config", "/no/such/conf", "config"]).run().fails_with("/no/such/conf is none");
}

#[test]
fn config_suggests_a_mistyped_key() {
    dfs(&["config", "dfs.replicaton"]).run().fails_with("did you mean dfs.replication?");
}

#[test]
fn config_names_the_source_of_each_value_and_hides_credentials() {
    let dir = tempfile::tempdir().unwrap();
    let site = dir.path().join("core-site.xml");
    let keys = ["dfs.replication", "dfs.blocksize", "fs.defaultFS", "fs.s3a.secret.key"];
    let properties = keys.map(|key| format!(r#"<property name="{key}" value="2"/>"#)).concat();
    std::fs::write(&site, format!("<configuration>{properties}</configuration>")).unwrap();
    let rows = settings(dfs(&["-Ddfs.blocksize=1m"]).env("HADOOP_CONF_DIR", dir.path()).env("DFS_URL", "hdfs://a:1"));
    let site = site.to_str().unwrap();
    for (key, value, source) in [
        ("dfs.replication", "2", site),
        ("dfs.blocksize", "1m", "command line"),
        ("fs.defaultFS", "hdfs://a:1", "$DFS_URL"),
        ("fs.s3a.secret.key", "(hidden)", site),
        ("dfs.log.format", "text", "default"),
        ("ipc.client.rpc-timeout.ms", "(60s, or 15s in a group)", "default"),
    ] {
        let row = rows.iter().find(|row| row["key"] == key).unwrap();
        assert_eq!((row["value"].as_str(), row["source"].as_str()), (Some(value), Some(source)));
    }
}

fn keys_in_sources(dir: &Path, keys: &mut BTreeSet<String>) {
    for path in std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            keys_in_sources(&path, keys);
        } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let literals = text.split("#[cfg(test)]\nmod tests {").next().unwrap().split("\"dfs.").skip(1);
            let names = literals.filter_map(|rest| rest.split('"').next()).filter(|it| !it.contains([' ', '{', '=']));
            keys.extend(names.map(|name| format!("dfs.{name}")));
        }
    }
}

#[test]
fn config_lists_every_dfs_setting_that_the_code_reads() {
    let mut keys = BTreeSet::new();
    for dir in ["cli", "client/src", "datanode/src", "mrengine/src", "namenode/src", "protocol/src", "web/src"] {
        keys_in_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join(dir), &mut keys);
    }
    assert!(keys.contains("dfs.datanode.capacity"));
    let listed = settings(&mut dfs(&[""; 0]));
    keys.retain(|key| !listed.iter().any(|row| row["key"] == **key));
    assert!(keys.is_empty(), "protocol/src/config/catalog.txt lacks {keys:?}");
}

#[test]
fn a_cluster_takes_the_listed_defaults_and_logs_json() {
    let listed = settings(&mut dfs(&["-Ddfs.log.format=json"]));
    let listed =
        listed.iter().filter(|row| !row["value"].as_str().unwrap().starts_with('(') && row["key"] != "fs.defaultFS");
    let given: Vec<_> = listed.map(|row| format!("{}={}", row["key"], row["value"]).replace('"', "")).collect();
    let cluster = Cluster::with(1, &given.iter().map(String::as_str).collect::<Vec<_>>());
    cluster.put("/a", b"a");
    let lines: Vec<Value> = cluster.namenode.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let registered = lines.iter().find(|line| line["message"].as_str().unwrap().ends_with("has registered")).unwrap();
    assert_eq!(registered["level"], "INFO");
    registered["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
}
