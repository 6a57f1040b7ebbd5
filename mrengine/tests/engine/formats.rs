//! Splits, codecs and formats.

use std::io::{Read, Seek, SeekFrom, Write};

use dfs_client::codec::Codec;
use dfs_mrengine::{Format, InputFile, OutputFile, OutputFormat, Piece, RecordWriter, SequenceFile, Task, Writer};

use super::*;

#[derive(Clone)]
struct Offsets;

impl Mapper for Offsets {
    type In = Lines;
    type Key = u64;
    type Value = Text;

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<u64, Text>) -> Result<()> {
        let offset = out.origin().unwrap().offset;
        out.emit_ref(&offset, line);
        Ok(())
    }
}

/// Checks the lines of a text that is made of the given lines and terminators.
fn check_lines(lines: &[(String, &str)], split_sizes: &[usize]) {
    let (mut text, mut expected) = (String::new(), String::new());
    for (line, end) in lines {
        expected += &format!("{}\t{line}\n", text.len());
        text += if text.is_empty() { "\u{feff}" } else { "" };
        text.extend([line, *end]);
    }
    let bench = Bench::with(&text);
    for size in split_sizes {
        bench.run(|args| Ok(Job::map(&args.inputs, Offsets).write()), &format!("{SPLIT_SIZE}={size}"));
        assert!(bench.output() == expected, "with splits of {size} bytes");
    }
}

#[test]
fn split_size_never_changes_the_lines() {
    let ends =
        [("a", "\r\n"), ("", "\r\n"), ("", "\n"), ("", "\r"), ("", "\r"), ("\u{feff}bc", "\r"), ("d", "\n"), ("e", "")];
    check_lines(&ends.map(|(line, end)| (line.into(), end)), &[1, 2, 3, 4, 5, 7, 100]);
}

#[test]
fn lines_are_right_across_buffers() {
    let mut random = fastrand::Rng::with_seed(3);
    // With lines of three bytes, some CRLF lies across the end of a buffer whatever its size.
    let mut lines = vec![("x".to_owned(), "\r\n"); 90_000];
    let ends = ["\n", "\r", "\r\n"];
    lines.extend(
        (0..60).map(|at| ("y".repeat(random.usize(1..if at % 20 == 0 { 600_000 } else { 9000 })), ends[at % 3])),
    );
    check_lines(&lines, &[70_001, 1 << 30]);
}

#[test]
fn every_codec_is_written_and_read_back() {
    for codec in Codec::ALL {
        let bench = Bench::with("b\na\n");
        let compress = "mapreduce.output.fileoutputformat.compress";
        bench.run(built_in("sort"), &format!("{compress}=true {compress}.codec={}", codec.class_name()));
        assert!(bench.path(&format!("out/part-r-00000{}", codec.suffix())).exists());
        bench.pass_on();
        bench.run(built_in("wordcount"), &format!("{SPLIT_SIZE}=3"));
        assert_eq!(bench.output(), "a\t1\nb\t1\n");
    }
}

#[test]
fn gzip_without_its_suffix_is_expanded_once() {
    let mut packed = Vec::new();
    Codec::Gzip.compress("one two\n".repeat(50).as_bytes(), &mut packed).unwrap();
    let bench = Bench::with(packed);
    bench.run(built_in("wordcount"), &format!("{SPLIT_SIZE}=5"));
    assert_eq!(bench.output(), "one\t50\ntwo\t50\n");
}

#[derive(Clone)]
struct Stored;

impl Mapper for Stored {
    type In = SequenceFile<String, u32>;
    type Key = String;
    type Value = u32;

    fn map(&mut self, (word, count): (String, u32), out: &mut impl Emit<String, u32>) -> Result<()> {
        out.emit(&word, count);
        Ok(())
    }
}

#[test]
fn sequence_file_carries_records_from_one_job_to_the_next() {
    let text: String = (0..12_000).map(|number| format!("word-{} ", number % 11_000)).collect();
    let compress = "mapreduce.output.fileoutputformat.compress";
    for kind in ["NONE", "RECORD", "BLOCK"] {
        let bench = Bench::with(&text);
        let format = "mapreduce.job.outputformat.class=org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat";
        bench.run(
            built_in("wordcount"),
            &format!("{format} {compress}=true {compress}.type={kind} {compress}.codec=snappy"),
        );
        bench.pass_on();
        bench.fails(built_in("wordcount"), "", &["part-r-00000", "is a SequenceFile"]);
        bench.run(|args| Ok(Job::map(&args.inputs, Stored).write()), &format!("{SPLIT_SIZE}=30k"));
        assert!(bench.output() == counted(&text), "{kind}");
    }
}

/// Records of two bytes, in and out.
struct Pairs {
    file: InputFile,
    at: u64,
    end: u64,
}

impl Format for Pairs {
    type Record<'a> = [u8; 2];

    fn open(task: &Task, piece: &Piece) -> Result<Self> {
        let mut file = InputFile::open(task, &piece.path)?;
        Ok(Self { at: file.seek(SeekFrom::Start(piece.start.next_multiple_of(2)))?, end: piece.end(), file })
    }

    fn next(&mut self) -> Result<Option<(u64, [u8; 2])>> {
        let (at, mut pair) = (self.at, [0; 2]);
        self.at += 2;
        (at < self.end).then(|| Ok(self.file.read_exact(&mut pair).map(|()| (at, pair))?)).transpose()
    }
}

#[derive(Clone)]
struct Binary;

impl Mapper for Binary {
    type In = Pairs;
    type Key = u8;
    type Value = u8;

    fn map(&mut self, [key, value]: [u8; 2], out: &mut impl Emit<u8, u8>) -> Result<()> {
        out.emit(&key, value);
        Ok(())
    }
}

impl OutputFormat<u8, u8> for Binary {
    fn create(&self, task: &Task, name: &str) -> Result<Writer<u8, u8>> {
        Ok(Writer::custom(task, PairWriter(OutputFile::create(task, name)?)))
    }
}

struct PairWriter(OutputFile);

impl RecordWriter<u8, u8> for PairWriter {
    fn write(&mut self, key: &u8, value: &u8) -> Result<()> {
        Ok(self.0.write_all(&[*key, *value])?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish()
    }
}

#[test]
fn formats_of_one_s_own_read_and_write() {
    let (bench, job) = (Bench::with("c1a2b3"), |args: &JobArgs| Ok(Job::map(&args.inputs, Binary).write_to(Binary)));
    bench.run(job, &format!("{SPLIT_SIZE}=3"));
    assert_eq!(bench.output(), "a2b3c1");
    bench.run(job, "mapreduce.job.reduces=0");
    assert_eq!(bench.output(), "c1a2b3");
}

#[test]
fn streaming_writes_the_configured_format_and_reads_it_back() {
    let (bench, class) = (Bench::with("b\t2\na\t1\tone\n"), "mapreduce.job.outputformat.class");
    bench.fails(built_in("streaming"), &format!("{class}=my.Format"), &[class, "SequenceFileOutputFormat"]);
    bench.run(built_in("streaming"), &format!("{class}=org.apache.hadoop.mapred.SequenceFileOutputFormat"));
    assert!(bench.parts()[0].starts_with(b"SEQ"));
    bench.pass_on();
    bench.run(built_in("streaming"), "mapred.input.format.class=SequenceFileAsTextInputFormat");
    assert_eq!(bench.output(), "a\t1\tone\nb\t2\n");
}
