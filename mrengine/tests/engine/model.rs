//! The programming model: orders, groups, partitions, several inputs and outputs.

use dfs_mrengine::counters::*;
use dfs_mrengine::{Desc, Group, KeyValueLines, Reducer, Runner, Storage, Style, Task, TextOutput, Writer};

use super::*;

type Score = (String, Desc<i32>);

#[derive(Clone)]
struct Scores;

impl Mapper for Scores {
    type In = KeyValueLines;
    type Key = Score;
    type Value = u64;

    fn map(&mut self, (name, score): (&TextRef, &TextRef), out: &mut impl Emit<Score, u64>) -> Result<()> {
        let offset = out.origin().unwrap().offset;
        out.emit(&(name.to_string(), Desc(score.parse().unwrap())), offset);
        Ok(())
    }
}

/// Lists the scores in the first two keys of each group.
#[derive(Clone)]
struct FirstTwo;

impl Reducer<Score, u64> for FirstTwo {
    type Key = String;
    type Value = Vec<i32>;

    fn reduce(&mut self, group: &mut Group<Score, u64>, out: &mut impl Emit<String, Vec<i32>>) -> Result<()> {
        let name = group.key().0.clone();
        let scores = (0..2).filter_map(|_| group.next().map(|((_, Desc(score)), _)| *score)).collect();
        out.emit(&name, scores);
        Ok(())
    }
}

const SCORES: &str = "ab\t1\na\t5\nb\t2\na\t-3\na\t9\nab\t4\nb\t2\n";

#[test]
fn group_of_leading_fields_shows_each_full_key_in_one_reducer() {
    let bench = Bench::with(SCORES);
    let job = |args: &JobArgs| Ok(Job::map(&args.inputs, Scores).group_by_fields(1).reduce(FirstTwo).reducers(2));
    let counters = bench.run(job, &format!("{SPLIT_SIZE}=7")).counters;
    assert_eq!(bench.parts(), [&b"a\t9,5\nab\t4,1\n"[..], b"b\t2,2\n"]);
    assert_eq!((counters.get(TASK, REDUCE_INPUT_GROUPS), counters.get(TASK, REDUCE_INPUT_RECORDS)), (3, 7));
}

#[test]
fn typed_comparators_sort_and_group() {
    let bench = Bench::with(SCORES);
    let job = |args: &JobArgs| {
        let by_length = |a: &Score, b: &Score| b.0.len().cmp(&a.0.len()).then(a.1.0.cmp(&b.1.0));
        Ok(Job::map(&args.inputs, Scores).sort_by(by_length).group_by(|a, b| a.0.len() == b.0.len()).reduce(FirstTwo))
    };
    bench.run(job, &format!("{SPLIT_SIZE}=7"));
    assert_eq!(bench.output(), "ab\t1,4\na\t-3,2\n");
}

#[test]
fn grouping_by_more_fields_than_the_key_has_is_an_error() {
    let job = |args: &JobArgs| Ok(Job::map(&args.inputs, Scores).group_by_fields(3).write());
    Bench::with(SCORES).fails(job, "", &["3 fields"]);
}

#[test]
fn zero_reducers_write_what_each_map_emits_and_never_pack() {
    let bench = Bench::with("b a b").and("b.txt", "c");
    bench.run(built_in("wordcount"), "mapreduce.job.reduces=0");
    assert_eq!(bench.parts(), [&b"b\t1\na\t1\nb\t1\n"[..], b"c\t1\n"]);
    assert!(bench.path("out/part-m-00001").exists() && bench.path("out/_SUCCESS").exists());
}

#[test]
fn small_files_share_a_map_that_knows_each_record_s_file() {
    #[derive(Clone)]
    struct Files;
    impl Mapper for Files {
        type In = Lines;
        type Key = String;
        type Value = Text;
        fn map(&mut self, line: &TextRef, out: &mut impl Emit<String, Text>) -> Result<()> {
            let name = out.origin().unwrap().file.rsplit('/').next().unwrap().to_owned();
            out.emit_ref(&name, line);
            Ok(())
        }
    }
    let bench = Bench::with("1\n2").and("b.txt", "3");
    let counters = bench.run(|args| Ok(Job::map(&args.inputs, Files).write()), "").counters;
    assert_eq!(counters.get(TASK, SHUFFLED_MAPS), 1);
    assert_eq!(bench.output(), "a.txt\t1\na.txt\t2\nb.txt\t3\n");
}

/// Counts its lines under a name from the settings, and copies them to a named output.
#[derive(Default)]
struct Tally {
    lines: u64,
    copy: Option<Writer<Text, ()>>,
}

impl Mapper for Tally {
    type In = Lines;
    type Key = Text;
    type Value = u64;

    fn setup(&mut self, task: &Task) -> Result<()> {
        self.copy = Some(Writer::named(task, task.config().get("name").unwrap(), TextOutput)?);
        Ok(())
    }

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<Text, u64>) -> Result<()> {
        self.lines += 1;
        self.copy.as_mut().unwrap().emit(line, ());
        out.count("Own", "LINES", 1);
        Ok(())
    }

    fn cleanup(&mut self, out: &mut impl Emit<Text, u64>) -> Result<()> {
        out.emit(TextRef::new("x"), 100 * self.lines);
        if out.task().config().get("forget").is_none() {
            self.copy.take().unwrap().finish()?;
        }
        Ok(())
    }
}

#[test]
fn inputs_have_their_own_mappers_and_named_outputs_are_committed() {
    let bench = Bench::with("x y\nx");
    let job = |args: &JobArgs| {
        Ok(Job::map_with(&args.inputs, Tally::default).input(&args.inputs, Words).fold(|a, b| *a += b).write())
    };
    assert_eq!(bench.run(job, "name=by/100%2F").counters.get("Own", "LINES"), 2);
    assert_eq!(bench.output(), "x\t202\ny\t1\n");
    assert_eq!(fs::read_to_string(bench.path("out/by/100%2F-m-00000")).unwrap(), "x y\nx\n");
    bench.fails(job, "name=copy forget=", &["copy-m-00000", "`finish` was not called"]);
    bench.fails(job, "name=../copy", &["within the output directory"]);
}

#[test]
fn side_file_reaches_the_mapper() {
    #[derive(Clone, Default)]
    struct Without(String);
    impl Mapper for Without {
        type In = Lines;
        type Key = Text;
        type Value = ();
        fn setup(&mut self, task: &Task) -> Result<()> {
            self.0 = fs::read_to_string(task.side_file("stop"))?;
            Ok(())
        }
        fn map(&mut self, line: &TextRef, out: &mut impl Emit<Text, ()>) -> Result<()> {
            line.words().filter(|word| ***word != *self.0.as_bytes()).for_each(|word| out.emit(word, ()));
            Ok(())
        }
    }
    let job = Definition::new("test", |args| {
        Ok(Job::map(&args.inputs, Without::default())
            .write()
            .side_file(format!("file://{}/_words#stop", args.inputs[0])))
    });
    let bench = Bench::with("the cat the end").and("_words", "the");
    let args = bench.args("");
    Runner::new(&args.config, true, Style::Quiet).unwrap().run(&job, &args).unwrap();
    assert_eq!(bench.output(), "cat\nend\n");
}

#[test]
fn stopped_job_leaves_nothing() {
    #[derive(Clone)]
    struct Endless;
    impl Mapper for Endless {
        type In = Lines;
        type Key = ();
        type Value = ();
        fn map(&mut self, _: &TextRef, out: &mut impl Emit<(), ()>) -> Result<()> {
            loop {
                out.task().tick()?;
            }
        }
    }
    let (bench, job) =
        (Bench::with("x"), Definition::new("test", |args| Ok(Job::map(&args.inputs, Endless).map_only())));
    let plan = job.plan(&bench.args(""), &Storage::Local, 1).unwrap();
    assert_eq!(local::run(&job, &plan, &bench.path(""), &mut |_| false).unwrap_err().to_string(), "the job was killed");
    assert_eq!(fs::read_dir(bench.path("")).unwrap().count(), 2, "only `in` and `scratch` may be left");
}

#[test]
fn silent_task_fails_at_the_timeout() {
    #[derive(Clone)]
    struct Silent;
    impl Mapper for Silent {
        type In = Lines;
        type Key = ();
        type Value = ();
        fn map(&mut self, _: &TextRef, out: &mut impl Emit<(), ()>) -> Result<()> {
            loop {
                out.task().check_wanted()?;
                std::thread::yield_now();
            }
        }
    }
    let job = |args: &JobArgs| Ok(Job::map(&args.inputs, Silent).map_only());
    Bench::with("x").fails(job, "mapreduce.task.timeout=50", &["map task 0", "no progress for 50ms"]);
}
