//! Every way through spills and merges gives the same output.

use std::io::Cursor;
use std::sync::Arc;

use dfs_mrengine::counters::*;
use dfs_mrengine::sort::{AcceptError, SegmentSink, Shuffle, map_output};
use dfs_mrengine::{AttemptId, Committer, Group, Reducer, Storage, Task, TaskKind};

use super::*;

/// Words of every length around what a sort entry and a table slot hold, with long shared prefixes.
fn text(words: usize) -> String {
    let mut random = fastrand::Rng::with_seed(7);
    let word = |at| {
        let number = if random.bool() { random.usize(..50) } else { random.usize(..words) };
        let width = if number % 64 == 7 { 300 } else { [0, 9, 10, 15, 16, 19, 40][number % 7] };
        format!("{number:\u{1}>width$}{}", if at % 10 == 9 { '\n' } else { ' ' })
    };
    (0..words).map(word).collect()
}

#[derive(Clone)]
struct Sum;

impl Reducer<Text, u64> for Sum {
    type Key = Text;
    type Value = u64;

    fn reduce(&mut self, group: &mut Group<Text, u64>, out: &mut impl Emit<Text, u64>) -> Result<()> {
        let sum = group.values().sum();
        out.emit(group.key(), sum);
        Ok(())
    }
}

fn plain(args: &JobArgs) -> Result<Job> {
    Ok(Job::map(&args.inputs, Words).reduce(Sum))
}

fn combined(args: &JobArgs) -> Result<Job> {
    Ok(Job::map(&args.inputs, Words).combiner(Sum).reduce(Sum))
}

const TINY_BUFFER: &str = "mapreduce.task.io.sort.mb=1 mapreduce.map.sort.spill.percent=0.02";
const WORDS: usize = 30_000;

/// Runs `job` down each path, and returns how many records each spilled.
fn spills_on_every_path(job: fn(&JobArgs) -> Result<Job>) -> [u64; 7] {
    let text = text(WORDS);
    let (bench, expected) = (Bench::with(&text), counted(&text));
    let many_maps = format!("{SPLIT_SIZE}=16k mapreduce.task.io.sort.factor=3");
    let paths = [
        String::new(),
        TINY_BUFFER.into(),
        format!("{TINY_BUFFER} mapreduce.task.io.sort.factor=2 mapreduce.map.output.compress=true"),
        // The reducer merges from memory to memory, from memory to disk, and from disk to disk.
        many_maps.clone(),
        format!("{many_maps} mapreduce.reduce.memory.totalbytes=400k"),
        format!("{many_maps} mapreduce.reduce.memory.totalbytes=1"),
        "mapreduce.task.io.sort.mb=1 mapreduce.map.sort.spill.percent=1".into(),
    ];
    paths.map(|settings| {
        let counters = bench.run(job, &settings).counters;
        assert!(bench.output() == expected, "wrong output with {settings:?}");
        assert_eq!(counters.get(TASK, MAP_OUTPUT_RECORDS), WORDS as u64);
        assert_eq!(counters.get(TASK, REDUCE_INPUT_GROUPS), expected.lines().count() as u64);
        counters.get(TASK, SPILLED_RECORDS)
    })
}

#[test]
fn every_path_gives_the_same_output_without_a_combiner() {
    let [none, spills, passes, memory, to_disk, on_disk, _] = spills_on_every_path(plain);
    let once = WORDS as u64;
    assert_eq!((none, memory), (once, once));
    assert!(once < spills && spills < passes, "{spills} {passes}");
    assert!(once < to_disk && once < on_disk, "{to_disk} {on_disk}");
}

#[test]
fn every_path_gives_the_same_output_with_a_combiner() {
    let [none, spills, passes, ..] = spills_on_every_path(combined);
    assert!(none < WORDS as u64 / 2 && none < spills && spills < passes, "{none} {spills} {passes}");
}

#[test]
fn every_path_gives_the_same_output_with_a_fold() {
    let [none, spills, passes, ..] = spills_on_every_path(built_in("wordcount"));
    assert!(none < WORDS as u64 / 2 && none < spills && spills < passes, "{none} {spills} {passes}");
}

#[test]
fn typed_order_holds_through_spills_merges_and_sampled_ranges() {
    let text = text(3000);
    let bench = Bench::with(&text);
    let job = |args: &JobArgs| Ok(Job::map(&args.inputs, Words).sort_by(|a, b| b.cmp(a)).total_order().reduce(Sum));
    bench.run(job, &format!("{TINY_BUFFER} {SPLIT_SIZE}=40k mapreduce.task.io.sort.factor=2 mapreduce.job.reduces=3"));
    assert!(bench.output().lines().eq(counted(&text).lines().rev()));
    assert!(bench.parts().iter().all(|part| !part.is_empty()));
}

#[test]
fn fold_of_more_keys_than_its_table_holds_counts_each() {
    let text: String = (0..100_000).map(|number| format!("{}\n", number * 7919 % 60_000)).collect();
    let bench = Bench::with(&text);
    let counters = bench.run(built_in("wordcount"), "mapreduce.task.io.sort.mb=2").counters;
    assert!(bench.output() == counted(&text));
    assert!(counters.get(TASK, SPILLED_RECORDS) > 100_000);
}

#[test]
fn map_output_goes_through_every_codec() {
    let text = text(3000);
    let bench = Bench::with(&text);
    for codec in ["gzip", "bzip2", "deflate", "snappy", "lz4", "zstd"] {
        let settings =
            format!("{TINY_BUFFER} mapreduce.map.output.compress=true mapreduce.map.output.compress.codec={codec}");
        let counters = bench.run(plain, &settings).counters;
        assert_eq!(bench.output(), counted(&text));
        assert!(counters.get(TASK, MAP_OUTPUT_MATERIALIZED_BYTES) < counters.get(TASK, MAP_OUTPUT_BYTES));
    }
}

#[test]
fn record_larger_than_the_buffer_gets_through() {
    let text = format!("b {0} a\n{0} c", "x".repeat(3 << 20));
    let bench = Bench::with(&text);
    for job in [plain, built_in("wordcount")] {
        bench.run(job, "mapreduce.task.io.sort.mb=1");
        assert!(bench.output() == counted(&text));
    }
}

#[test]
fn fold_of_values_that_grow_is_spilled_too() {
    #[derive(Clone)]
    struct Gather;
    impl Mapper for Gather {
        type In = Lines;
        type Key = usize;
        type Value = Vec<Text>;
        fn map(&mut self, line: &TextRef, out: &mut impl Emit<usize, Vec<Text>>) -> Result<()> {
            out.emit(&0, vec![line.to_owned()]);
            Ok(())
        }
    }
    let bench = Bench::with(format!("{}\n", "x".repeat(999)).repeat(2000));
    let job = |args: &JobArgs| Ok(Job::map(&args.inputs, Gather).fold(Vec::extend).write());
    let counters = bench.run(job, "mapreduce.task.io.sort.mb=1").counters;
    assert!(counters.get(TASK, SPILLED_RECORDS) > 4);
    assert_eq!(bench.output().matches(',').count(), 1999);
}

/// Keeps how the one map output, on this machine, was received.
struct Nearby(PathBuf, Option<Result<(), AcceptError>>);

impl Shuffle for Nearby {
    fn fetch_all(&mut self, sink: &SegmentSink) -> Result<()> {
        self.1 = Some(sink.accept_file(0, &self.0, 0));
        Ok(())
    }
}

#[test]
fn damage_to_a_nearby_map_output_fails_one_attempt_and_the_next_asks_for_it_again() {
    let (bench, job) = (Bench::with(text(500)), Definition::new("test", plain));
    let plan = job.plan(&bench.args("mapreduce.reduce.memory.totalbytes=1"), &Storage::Local, 1).unwrap();
    let committer = Committer::new(Storage::Local, &plan.args.output, "tag");
    committer.setup().unwrap();
    let task = |kind, attempt| {
        let spec = plan.task("job", AttemptId { kind, task: 0, attempt }, &committer, bench.path(""), bench.path(""));
        Task::new(&job, Arc::new(plan.args.clone()), spec, Storage::Local).unwrap()
    };
    let map = task(TaskKind::Map, 0);
    map.run_map().unwrap();
    let mut shuffle = Nearby(map.spec().map_output(), None);
    let mut bytes = fs::read(&shuffle.0).unwrap();
    bytes[100] ^= 1;
    fs::write(&shuffle.0, bytes).unwrap();
    assert!(task(TaskKind::Reduce, 0).run_reduce(&mut shuffle).unwrap_err().to_string().contains("checksum"));
    task(TaskKind::Reduce, 1).run_reduce(&mut shuffle).unwrap_err();
    std::assert_matches!(shuffle.1, Some(Err(AcceptError::Source(_))));
}

/// Offers each segment damaged, cut short, whole and whole again, as a shuffle over a bad network might.
struct Unreliable(Vec<Vec<u8>>);

impl Shuffle for Unreliable {
    fn fetch_all(&mut self, sink: &SegmentSink) -> Result<()> {
        for (map, segment) in self.0.iter().enumerate().rev() {
            let offer = |bytes: &[u8]| sink.accept(map as u32, segment.len() as u64, &mut Cursor::new(bytes));
            let mut damaged = segment.clone();
            damaged[fastrand::Rng::with_seed(map as u64).usize(..segment.len())] ^= 4;
            std::assert_matches!(offer(&damaged), Err(AcceptError::Source(_)));
            std::assert_matches!(offer(&segment[..segment.len() - 1]), Err(AcceptError::Source(_)));
            offer(segment).and_then(|()| offer(segment))?;
        }
        Ok(())
    }
}

#[test]
fn fetched_segments_count_once_and_only_the_winning_attempt_is_published() {
    let text = text(5000);
    for budget in ["1", "20k", "1m"] {
        let (bench, job) = (Bench::with(&text), Definition::new("test", plain));
        let args = bench.args(&format!("{SPLIT_SIZE}=2k mapreduce.reduce.memory.totalbytes={budget}"));
        let plan = job.plan(&args, &Storage::Local, 1).unwrap();
        let committer = Committer::new(Storage::Local, &plan.args.output, "tag");
        committer.setup().unwrap();
        let task = |kind, task, attempt| {
            let spec = plan.task("job", AttemptId { kind, task, attempt }, &committer, bench.path(""), bench.path(""));
            Task::new(&job, Arc::new(plan.args.clone()), spec, Storage::Local).unwrap()
        };
        let segment = |number| {
            let map = task(TaskKind::Map, number, 0);
            map.run_map().unwrap();
            let range = map_output::segment(&map.spec().map_output(), 0).unwrap();
            fs::read(map.spec().map_output()).unwrap()[range.start as usize..range.end as usize].to_vec()
        };
        let mut shuffle = Unreliable((0..plan.splits.len() as u32).map(segment).collect());
        let [loser, winner] = [0, 1].map(|attempt| task(TaskKind::Reduce, 0, attempt));
        loser.run_reduce(&mut shuffle).unwrap();
        winner.run_reduce(&mut shuffle).unwrap();
        assert!(!bench.path("out").exists());
        committer.publish(&[winner.spec().attempt]).unwrap();
        assert!(bench.output() == counted(&text));
    }
}
