//! Starts a program whose file this process, or its worker, has only just written.

use std::io::{self, ErrorKind};
use std::process::{Child, Command};
use std::time::Duration;

/// A child that another thread starts meanwhile holds the file open for writing until its own `exec`, and for that
/// long the kernel refuses to run the file.
pub(crate) fn patiently(command: &mut Command) -> io::Result<Child> {
    for _ in 0..200 {
        match command.spawn() {
            Err(error) if error.kind() == ErrorKind::ExecutableFileBusy => std::thread::sleep(Duration::from_millis(5)),
            spawned => return spawned,
        }
    }
    command.spawn()
}
