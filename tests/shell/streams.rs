//! `text`, `tail -f`, and what happens when stdout closes or fills.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use dfs_client::codec::Codec;

use crate::harness::{Cluster, Run, cases, dfs, files_under, random_bytes, wait_for};

#[test]
fn text_prints_what_hadoop_prints() {
    let cluster = Cluster::with(1, &[]);
    let inputs = files_under(cases()).into_iter().filter(|file| file.with_file_name("expected.txt").exists());
    let inputs: Vec<_> = inputs.filter(|file| file.file_stem().unwrap() == "input").collect();
    assert!(inputs.len() > 20);
    for input in inputs {
        let stored = format!("/{}", input.strip_prefix(cases()).unwrap().display());
        cluster.put(&stored, &fs::read(&input).unwrap());
        let expected = fs::read(input.with_file_name("expected.txt")).unwrap();
        assert!(cluster.dfs(&["text", &stored]).ok().stdout == expected, "{stored}");
    }
}

#[test]
fn text_names_the_file_that_is_truncated_or_not_what_its_suffix_says() {
    let folder = tempfile::tempdir().unwrap();
    let text = |name: &str, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).unwrap();
        dfs(&["-fs", "file:///", "text", name]).current_dir(&folder).run()
    };
    let plain = random_bytes(1, 5000);
    for codec in Codec::ALL {
        let (name, mut packed) = (format!("f{}", codec.suffix().to_uppercase()), Vec::new());
        codec.compress(&plain, &mut packed).unwrap();
        assert!(text(&name, &packed).ok().stdout == plain);
        text(&name, &packed[..packed.len() - 1]).fails_with(&format!("text: `{name}': truncated {codec} data"));
        text(&name, b"plain text, under a suffix that promises more\n").fails_with(&format!("text: `{name}': "));
    }
    let records = fs::read(cases().join("text-seq-text-int-block/input.seq")).unwrap();
    text("f.seq", &records[..records.len() - 1]).fails_with("text: `f.seq': truncated SequenceFile");
    assert_eq!(text("notes", b"SEQUEL\n").text(), "SEQUEL\n");
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let cluster = Cluster::with(1, &[]);
    cluster.put("/d/big", &random_bytes(2, 3 << 20));
    cluster.put("/d/small", b"x");
    let into_closed_pipe = |args: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = cluster.command(args).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{args:?}");
    };
    for args in [&["cat", "/d/big"][..], &["text", "/d/big"], &["ls", "-R", "/"], &["find", "/"], &["help"]] {
        into_closed_pipe(args);
    }
    for path in ["/d/big", "/d/small"] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let output = cluster.command(&["cat", path]).stdout(full).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_eq!(output.stderr, b"cat: cannot write to stdout: No space left on device\n");
    }
    into_closed_pipe(&["rm", "/d/*"]);
    assert_eq!(cluster.dfs(&["ls", "/d"]).text(), "");
}

#[test]
fn tail_follows_appends_until_its_reader_leaves() {
    let cluster = Cluster::with(1, &[]);
    cluster.put("/log", b"first\n");
    let mut tail = cluster.command(&["tail", "-f", "-s", "10", "/log"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(tail.stdout.take().unwrap());
    assert_eq!(output.by_ref().lines().next().unwrap().unwrap(), "first");
    cluster.command(&["appendToFile", "-", "/log"]).feed(b"second\n").ok();
    assert_eq!(output.lines().next().unwrap().unwrap(), "second");
    assert!(wait_for("tail to end", || tail.try_wait().unwrap()).success());
}
