//! Starts the programs of a job, and ends all that they have started in turn. Linux only.

use std::io::{self, ErrorKind};
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};

const PAUSE: Duration = Duration::from_millis(5);
const TRIES: usize = 200;

/// Starts a program whose file may have been written only just now.
///
/// A child that another thread starts meanwhile holds the file open for writing until its own `exec`, and for that
/// long the kernel refuses to run the file.
pub(crate) fn patiently(command: &mut Command) -> io::Result<Child> {
    for _ in 0..TRIES {
        match command.spawn() {
            Err(error) if error.kind() == ErrorKind::ExecutableFileBusy => std::thread::sleep(PAUSE),
            spawned => return spawned,
        }
    }
    command.spawn()
}

/// Makes this process the parent of any descendant that loses its own, so that [`end_descendants`] finds it.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Kills one generation after another. Unlike a signal to the process group, this reaches daemons too.
pub(crate) fn end_descendants() {
    for _ in 0..TRIES {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some(_ended)) => {}
                Ok(None) => break,
                Err(_no_children) => return,
            }
        }
        children().for_each(|child| _ = kill_process(child, Signal::KILL));
        std::thread::sleep(PAUSE);
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let parent = format!("\nPPid:\t{}\n", std::process::id());
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |process| {
        let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
        let status = std::fs::read(process.path().join("status")).ok()?;
        String::from_utf8_lossy(&status).contains(&parent).then_some(pid)
    })
}
