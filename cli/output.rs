//! What the commands' output has in common: the end of a pipe, and times.

use std::io::{self, Write};

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// A reader that has seen enough, as `head` does, is no failure.
pub fn reader_has_left(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Stdout, for a command that does its work and gives its exit code whether or not anyone reads on.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match RawStdout.write(bytes) {
            Err(error) if reader_has_left(&error) => Ok(bytes.len()),
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Stdout without the standard library's line buffer, which would split every large write in two.
pub struct RawStdout;

impl Write for RawStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(rustix::stdio::stdout(), bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn print(text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    Ok(Stdout.write_all(text.as_ref())?)
}

/// A time in milliseconds since 1970, in `zone`, by a `strftime` pattern.
pub fn time(ms: u64, zone: &TimeZone, pattern: &str) -> String {
    let instant = Timestamp::from_millisecond(ms as i64).unwrap_or(Timestamp::MAX);
    instant.to_zoned_datetime(zone.clone()).strftime(pattern).to_string()
}
