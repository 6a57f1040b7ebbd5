//! What the submitter of a job on a cluster is told about bad input and failing code.

use std::io::Write;

use super::*;

#[test]
fn input_that_cannot_be_used_fails_the_job_by_name_and_leaves_no_output() {
    let cluster = workers(1, 2, &[]);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(text_and_counts(1000).0.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    let utf16: Vec<u8> = "\u{feff}a b\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let five_parts = b"1\t13900000000\tip\t1\t2\t200\n";
    let cases: [(&str, &str, &[u8], &[&str]); 5] = [
        ("wordcount", "/cut.gz", &gzip[..gzip.len() / 2], &["map task 0 failed", "/cut.gz"]),
        ("wordcount", "/utf16", &utf16, &["/utf16", "UTF-16"]),
        ("flow", "/commas", b"1,13600000000,ip,1,2,200\n", &["no row of the input can be used", "/commas"]),
        ("flow --reducers 2", "/parts", five_parts, &["map task 0 failed", "/parts", "partition"]),
        ("terasort", "/rows", b"short", &["/rows has 5 bytes"]),
    ];
    for (job, path, content, causes) in cases {
        cluster.put(path, content);
        let ran = dfs(&cluster, &format!("job run {job} {path} /out"));
        causes.iter().fold(ran, |ran, cause| ran.fails_with(cause));
        assert!(!names(&cluster, "/").iter().any(|name| name.contains("out")), "{path}");
    }
    assert_nothing_is_left(&cluster);
}

#[test]
fn skipped_rows_are_reported_and_foreign_bytes_are_kept() {
    let cluster = workers(1, 2, &[]);
    cluster.put("/rows", b"a\t1\nb\tone\nc\ttwo\n");
    let ran = dfs(&cluster, "job run secondarysort /rows /sorted").ok();
    let warning = ran.stderr.lines().find(|line| line.starts_with("warning: skipped 2 rows")).expect(&ran.stderr);
    assert!(warning.contains("/rows") && warning.contains('4'), "{warning}");

    cluster.put("/gbk", b"\xd6\xd0 \xce\xc4 \xd6\xd0\n");
    dfs(&cluster, "job run wordcount /gbk /counts").ok();
    assert_eq!(cluster.cat("/counts/part-r-00000"), b"\xce\xc4\t1\n\xd6\xd0\t2\n");
}

#[test]
fn a_failing_script_is_reported_with_its_input_and_the_end_of_its_stderr() {
    let cluster = workers(1, 2, &[]);
    cluster.put("/in", b"a\nb\n");
    let script = r"cat; seq 1000 >&2; printf '\033[2Jthe cause\n' >&2; exit 3";
    fs::write(cluster.local().join("fail"), script).unwrap();
    fs::write(cluster.local().join("crlf"), "#!/bin/sh\r\ncat\r\n").unwrap();
    let cases: [(&str, &[&str]); 5] = [
        ("-mapper 'sh fail'", &["map task 0 failed", "/in, in the records from byte 0 to 2", "status: 3", "the cause"]),
        ("-mapper cat -reducer 'sh fail'", &["reduce task 0 failed", "`sh fail` ended", "1000\n"]),
        (r#"-mapper 'sh -c "kill -9 $PPID"'"#, &["SIGKILL", "its input: /in, from byte 0 to 4"]),
        ("-mapper absent", &["cannot run absent", "shipped with -files"]),
        ("-mapper crlf", &["ends in CRLF"]),
    ];
    for (flags, causes) in cases {
        let ran = dfs(&cluster, &format!("job stream -files fail,crlf -input /in -output /out {flags}"));
        let ran = causes.iter().fold(ran, |ran, cause| ran.fails_with(cause));
        assert!(!ran.stderr.contains('\x1b') && ran.stderr.lines().count() < 40, "{}", ran.stderr);
        assert_eq!(names(&cluster, "/"), [".jobs", "in"]);
    }
    assert_nothing_is_left(&cluster);
}
