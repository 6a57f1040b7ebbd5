//! Copying files and trees between any two places.

mod destination;
mod interrupt;
mod preserve;
mod progress;
mod sink;
mod tree;

pub use destination::Destination;
pub use preserve::Preserve;
pub use progress::Progress;
pub use sink::{Sink, WriteOptions};
pub use tree::{Copy, CopyOptions};
