//! The sort benchmark: `teragen` makes rows, `terasort` sorts them and `teravalidate` checks the result.
//!
//! A row is 100 bytes, of which the first 10 are its key. Rows and checksums are those of Hadoop's jobs.

pub(super) mod generate;
pub(super) mod validate;

use std::io::{Read, Seek, SeekFrom, Write};

use crate::{Emit, Format, InputFile, Job, JobArgs, Mapper, OutputFile, OutputFormat, Piece, RecordWriter};
use crate::{Result, Task, Text, TextRef, Writer, ensure};

const ROW: usize = 100;
const KEY: usize = 10;
const ROWS_PER_READ: u64 = 2048;

pub(super) fn sort(args: &JobArgs) -> Result<Job> {
    Ok(Job::map(&args.inputs, WholeRows).total_order().write_to(RowFile))
}

/// Each row is its own key, since it starts with the bytes that it is sorted by.
#[derive(Clone)]
struct WholeRows;

impl Mapper for WholeRows {
    type In = Rows;
    type Key = Text;
    type Value = ();

    fn map(&mut self, row: &[u8], out: &mut impl Emit<Text, ()>) -> Result<()> {
        out.emit(TextRef::new(row), ());
        Ok(())
    }
}

/// Reads the rows that start in a piece.
struct Rows {
    file: InputFile,
    offset: u64,
    end: u64,
    buffer: Vec<u8>,
    taken: usize,
}

impl Format for Rows {
    type Record<'a> = &'a [u8];

    fn open(task: &Task, piece: &Piece) -> Result<Self> {
        let [offset, end] = [piece.start, piece.end()].map(|at| at.next_multiple_of(ROW as u64));
        let mut file = InputFile::open(task, &piece.path)?;
        let len = file.seek(SeekFrom::End(0))?;
        ensure!(len.is_multiple_of(ROW as u64), "{} has {len} bytes, which are not whole rows of 100", piece.path);
        file.seek(SeekFrom::Start(offset))?;
        file.stop_near(end);
        Ok(Self { file, offset, end, buffer: Vec::new(), taken: 0 })
    }

    #[inline]
    fn next(&mut self) -> Result<Option<(u64, &[u8])>> {
        if self.offset == self.end {
            return Ok(None);
        }
        if self.taken == self.buffer.len() {
            self.buffer.resize((self.end - self.offset).min(ROWS_PER_READ * ROW as u64) as usize, 0);
            self.file.read_exact(&mut self.buffer)?;
            self.taken = 0;
        }
        let row = (self.offset, &self.buffer[self.taken..][..ROW]);
        (self.offset, self.taken) = (self.offset + ROW as u64, self.taken + ROW);
        Ok(Some(row))
    }
}

/// Stores rows with nothing between them.
struct RowFile;

impl OutputFormat<Text, ()> for RowFile {
    fn create(&self, task: &Task, name: &str) -> Result<Writer<Text, ()>> {
        Ok(Writer::custom(task, RowWriter(OutputFile::create(task, name)?)))
    }
}

struct RowWriter(OutputFile);

impl RecordWriter<Text, ()> for RowWriter {
    fn write(&mut self, row: &Text, (): &()) -> Result<()> {
        Ok(self.0.write_all(row)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish()
    }
}
