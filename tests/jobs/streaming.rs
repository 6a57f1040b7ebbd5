//! `dfs job stream`. `interop/test_job_output.py` compares it with Hadoop's own.

use std::process::Command;

use super::*;
use crate::harness::{self, Run};

const SUM: &str = r#"#!/bin/sh
exec awk -F '\t' '$1 != key { if (NR > 1) print key "\t" n; key = $1; n = 0 } { n += $2 } END { print key "\t" n }'"#;
const WORDS: &str = r#"#!/bin/sh
exec awk '{ for (i = 1; i <= NF; i++) print $i "\t1" } END { print "reporter:counter:My,Lines," NR > "/dev/stderr" }'"#;

#[test]
fn shipped_scripts_count_words_on_a_cluster_and_locally() {
    let cluster = workers(2, 1, &[]);
    // More than the pipes hold, in both directions.
    let ((text, counts), local) = (text_and_counts(40_000), cluster.local());
    for (name, content) in [("words", WORDS), ("sum", SUM), ("in", &text)] {
        fs::write(local.join(name), content).unwrap();
    }
    dfs(&cluster, "put in /in").ok();
    let flags = "job stream -D mapreduce.task.io.sort.mb=1 -files words,sum -mapper words -combiner sum -reducer ./sum";

    let ran = dfs(&cluster, &format!("{flags} -input /in -output /out")).ok();
    let ran_here = dfs(&cluster, &format!("{flags} --local -input in -output out")).ok();

    assert_eq!(names(&cluster, "/out"), ["_SUCCESS", "part-00000"]);
    assert_eq!(output(&cluster, "/out"), counts);
    assert_eq!(fs::read_to_string(local.join("out/part-00000")).unwrap(), counts);
    for ran in [ran, ran_here] {
        assert_eq!(["Lines", "Reduce input groups"].map(|name| counter(&ran, name)), [40_000, 500]);
        assert!(counter(&ran, "Reduce input records") < 40_000, "the combiner has run");
    }
    assert_nothing_is_left(&cluster);
}

#[test]
fn a_script_finds_its_environment_files_folders_and_archives() {
    let cluster = workers(1, 2, &[]);
    let local = cluster.local();
    fs::create_dir(local.join("lib")).unwrap();
    fs::write(local.join("lib/a"), "in a folder\n").unwrap();
    Command::new("tar").args(["czf", "lib.tgz", "lib"]).current_dir(&local).run().ok();
    let script = r#"echo "$mapreduce_map_input_file $mapreduce_task_partition $my_setting $GIVEN"
        cat lib/a unpacked/lib/a renamed"#;
    fs::write(local.join("show"), script).unwrap();
    cluster.put("/stored", b"in the filesystem\n");
    dfs(&cluster, "mkdir /in").ok();
    ["/in/0", "/in/1"].iter().for_each(|path| cluster.put(path, b"unread\n"));

    let line = "job stream -D my.setting=set -files show,lib,hdfs:///stored#renamed -archives lib.tgz#unpacked \
        -cmdenv 'GIVEN=a b' -input /in -output /out -mapper 'sh show' -numReduceTasks 0";
    dfs(&cluster, line).ok();

    assert_eq!(names(&cluster, "/out"), ["_SUCCESS", "part-00000", "part-00001"]);
    let files = "in a folder\t\nin a folder\t\nin the filesystem\t\n";
    let expected = [0, 1].map(|map| format!("{}/in/{map} {map} set a b\t\n{files}", cluster.url()));
    assert_eq!(output(&cluster, "/out"), expected.concat());
    assert_nothing_is_left(&cluster);
}

/// The part files of a local job that reads `input`.
#[track_caller]
fn stream_locally(input: &[u8], flags: &str) -> Vec<Vec<u8>> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("in"), input).unwrap();
    let words = shlex::split(&format!("job stream --local -input in -output out {flags}")).unwrap();
    harness::dfs(&words).current_dir(&dir).run().ok();
    harness::files_under(&dir.path().join("out"))[1..].iter().map(|part| fs::read(part).unwrap()).collect()
}

#[test]
fn key_fields_choose_the_partition_and_the_order() {
    let flags = "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2 \
        -D map.output.key.field.separator=. -D mapreduce.partition.keypartitioner.options=-k1,1 \
        -D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator \
        -D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr' -numReduceTasks 2 -mapper cat -reducer cat \
        -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
    let parts = stream_locally(b"a.9.x\nb.2.y\na.10.z\nb.11.w\n", flags);
    assert_eq!(parts, [b"b.11\tw\nb.2\ty\n", b"a.10\tz\na.9\tx\n"]);
}

#[test]
fn line_ends_a_byte_order_mark_and_foreign_bytes_come_through_cleanly() {
    let parts = stream_locally(b"\xef\xbb\xbfb\t1\r\n\xd6\xd0\t2\ra\t3", "-mapper cat -reducer cat");
    assert_eq!(parts, [b"a\t3\nb\t1\n\xd6\xd0\t2\n"]);
}

#[test]
fn a_script_may_stop_reading_early() {
    let parts = stream_locally(&b"a\t1\n".repeat(500_000), "-mapper 'head -n 2' -reducer 'head -n 1'");
    assert_eq!(parts, [b"a\t1\n"]);
}

#[test]
fn a_scripts_child_that_keeps_stderr_open_is_ended_and_not_waited_for() {
    let cluster = workers(1, 1, &[]);
    cluster.put("/in", b"a\t1\n");
    dfs(&cluster, r#"job stream -input /in -output /out -mapper 'sh -c "sleep 600 >/dev/null & cat"'"#).ok();
    assert_eq!(output(&cluster, "/out"), "a\t1\n");
    assert_nothing_is_left(&cluster);
}

#[test]
fn a_local_scripts_child_ends_with_it() {
    let parts = stream_locally(b"a\n", r#"-mapper 'sh -c "sleep 600 >/dev/null 2>&1 & echo $!"'"#);
    let child: u32 = String::from_utf8_lossy(&parts[0]).trim().parse().unwrap();
    wait_until("the child to end", || fs::read_link(format!("/proc/{child}/cwd")).is_err());
}
