//! A job that cannot give the right answer says why, and leaves nothing.

use dfs_client::codec::Codec;
use dfs_mrengine::{Group, Reducer};

use super::*;

#[derive(Clone)]
struct Fussy;

impl Mapper for Fussy {
    type In = Lines;
    type Key = u32;
    type Value = ();

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<u32, ()>) -> Result<()> {
        out.emit(&line.parse().expect("a number"), ());
        Ok(())
    }
}

impl Reducer<u32, ()> for Fussy {
    type Key = u32;
    type Value = ();

    fn reduce(&mut self, group: &mut Group<u32, ()>, out: &mut impl Emit<u32, ()>) -> Result<()> {
        out.emit(&(100 / group.key()), ());
        Ok(())
    }
}

#[test]
fn panic_is_reported_with_its_task_and_place() {
    let job = |args: &JobArgs| Ok(Job::map(&args.inputs, Fussy).reduce(Fussy).reducers(3));
    Bench::with("1\n22\nx\n").fails(job, "", &["map task 0", "a.txt, byte 5 (row 3)", "panicked: a number"]);
    Bench::with("1\n0\n2\n").fails(job, "", &["reduce task 0", "at the key \"0\"", "divide by zero"]);
}

#[test]
fn combiner_that_reorders_keys_is_an_error() {
    let job = |args: &JobArgs| Ok(Job::map(&args.inputs, Fussy).combiner(Fussy).write());
    Bench::with("1\n2\n").fails(job, "", &["combiner wrote keys out of order"]);
}

#[test]
fn partition_out_of_range_is_an_error() {
    let bench = Bench::with("1\t15000000000\tip\t1\t2\t200\n");
    bench.fails(built_in("flow"), "mapreduce.job.reduces=3", &["partition 4", "only 3 reducers"]);
}

#[test]
fn damaged_compressed_input_names_the_file() {
    let text: String = (0..5000).map(|number| format!("{number}\n")).collect();
    for codec in Codec::ALL {
        let (name, mut packed) = (format!("cut{}", codec.suffix()), Vec::new());
        codec.compress(text.as_bytes(), &mut packed).unwrap();
        Bench::with("fine").and(&name, &packed[..packed.len() - 9]).fails(built_in("wordcount"), "", &[&name]);
        Bench::with("fine").and(&name, &text).fails(built_in("wordcount"), "", &[&name]);
    }
}

#[test]
fn utf16_is_refused_with_or_without_its_mark() {
    for text in ["\u{feff}中文", "two words\r\n", "北京 上海\n"] {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let bench = Bench::with(text.encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>());
            bench.fails(built_in("wordcount"), "", &["a.txt", "UTF-16"]);
        }
    }
}

#[test]
fn bytes_that_are_not_utf8_stay_as_they_are() {
    let bench = Bench::with(b"\xd6\xd0 \xce\xc4 \xd6\xd0");
    bench.run(built_in("wordcount"), "");
    assert_eq!(bench.parts(), [b"\xce\xc4\t1\n\xd6\xd0\t2\n"]);
    let bench = Bench::with(b"\xf0\xee\t1\n\xd6\xd0\t2\n");
    bench.run(built_in("secondarysort"), "mapreduce.job.reduces=1");
    assert_eq!(bench.parts(), [b"\xd6\xd0\t2\n\xf0\xee\t1\n"]);
}

#[test]
fn skipped_rows_are_reported_and_a_job_with_no_other_fails() {
    let bench = Bench::with("a\t1\nb,2\nc\tx\nd,4\n");
    let file = bench.path("in/a.txt");
    let file = file.display();
    let expected = [
        format!("skipped 2 rows (not exactly 2 tab-separated fields), the first at {file}, byte 4 (row 2)"),
        format!("skipped 1 row (the second field is not a 32-bit whole number: \"x\") at {file}, byte 8"),
    ];
    assert_eq!(bench.run(built_in("secondarysort"), &format!("{SPLIT_SIZE}=6")).warnings(), expected);
    for job in ["secondarysort", "flow", "weblog"] {
        Bench::with("a,1\nb,2\n").fails(built_in(job), "", &["no row", "tab-separated", "a.txt"]);
    }
}

#[test]
fn line_past_the_limit_is_an_error() {
    let setting = "mapreduce.input.linerecordreader.line.maxlength";
    Bench::with("short\nmuch too long\n").fails(built_in("sort"), &format!("{setting}=9"), &["at byte 6", setting]);
}

#[test]
fn bad_paths_and_settings_are_refused_before_any_task() {
    let (bench, job) = (Bench::with("x").and("sub/_hidden", "y"), dfs_mrengine::builtin::require("sort").unwrap());
    let refusal = |input: &str, output: &str| {
        let args = JobArgs::new(bench.path(input).to_str(), bench.path(output).to_str().unwrap());
        local::run_job(job, &args).unwrap_err().to_string()
    };
    assert!(refusal("in/*.csv", "out").contains("does not exist"));
    assert!(refusal("in/sub", "out").contains("matches no file"));
    assert!(refusal("in", "out").contains("input.dir.recursive"));
    assert!(refusal("in/a.txt", "in/sub").contains("already exists"));
    for setting in ["mapreduce.task.io.sort.mb", "mapreduce.job.reduces", SPLIT_SIZE] {
        Bench::with("x").fails(job.build, &format!("{setting}=-1"), &[setting]);
    }
}

#[test]
fn name_that_looks_like_a_glob_is_still_found() {
    let bench = Bench::with("x").and("b[1].txt", "y");
    let args = JobArgs::new(bench.path("in/b[1].txt").to_str(), bench.path("out").to_str().unwrap());
    local::run_job(dfs_mrengine::builtin::require("sort").unwrap(), &args).unwrap();
    assert_eq!(bench.output(), "y\n");
}
