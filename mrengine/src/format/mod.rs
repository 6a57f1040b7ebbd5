//! How files become records, and records files.

mod line_ends;
mod lines;
mod output;
mod sequence;

use anyhow::Result;

pub use lines::{KeyValueLines, Lines};
pub use output::{ConfiguredOutput, OutputFormat, RecordWriter, SequenceFileOutput, TextOutput, Writer};
pub use sequence::SequenceFile;

use crate::{Piece, Task};

/// Reads the records of one piece of a file. A mapper names its format as [`Mapper::In`](crate::Mapper::In).
///
/// A piece may start and end at any byte. Pieces that tile a file must together give each record once, which is
/// easiest if a record belongs to the piece in which it starts. Read through [`InputFile`](crate::InputFile).
pub trait Format: Sized {
    /// What the mapper is given. It may borrow from the reader.
    type Record<'a>
    where
        Self: 'a;

    /// Whether a file may be cut into pieces. One with a codec's suffix never is.
    const SPLITTABLE: bool = true;

    /// Starts on a piece.
    fn open(task: &Task, piece: &Piece) -> Result<Self>;

    /// The next record and its offset in the file, or `None` after the last.
    fn next(&mut self) -> Result<Option<(u64, Self::Record<'_>)>>;
}
