//! `rm`, `rmdir` and `expunge`.

use std::io;

use dfs_client::{Error, ErrorKind, Result};

use crate::shell::failure::{NOT_DIRECTORY, NOT_FOUND, Outcome};
use crate::shell::flags::Flags;
use crate::shell::place::{self, Entry, Operand, Store};
use crate::shell::session::Shell;

pub fn rm(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-f -r -R -skipTrash -safely", 1..)?;
    if !flags.has("-f") {
        return shell.each(&flags.operands, |entry| remove(shell, &flags, entry));
    }
    let mut operands = Vec::new();
    for glob in &flags.operands {
        shell.carry_on(place::expand(shell, glob).map(|matches| operands.extend(matches)))?;
    }
    operands.iter().filter_map(Operand::entry).try_for_each(|entry| shell.carry_on(remove(shell, &flags, entry)))
}

fn remove(shell: &Shell, flags: &Flags, entry: &Entry) -> Outcome {
    let (place, recursive) = (&entry.place, flags.has("-r") || flags.has("-R"));
    if !recursive {
        entry.require_file()?;
    }
    if let (Store::Cluster(fs), false) = (&place.store, flags.has("-skipTrash")) {
        match fs.move_to_trash(&place.path) {
            Ok(None) => {}
            Ok(Some(trashed)) => {
                shell.tell(format_args!("Moved: '{}' to trash at: {}{trashed}", place.url(), fs.url()));
                return Ok(());
            }
            Err(error) if error.kind() == ErrorKind::NotFound && flags.has("-f") => return Ok(()),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unreachable) => {
                return Err(error.into());
            }
            Err(error) => return Err(Error::io(format!("{error}. Consider using -skipTrash option")).into()),
        }
    }
    if flags.has("-safely") && !confirmed(shell, entry)? {
        shell.tell("Delete aborted at user request.\n");
    } else if place.delete(recursive)? {
        shell.announce(format_args!("Deleted {place}\n"));
    } else if !flags.has("-f") {
        return Err(place.error(NOT_FOUND).into());
    }
    Ok(())
}

/// Asks before a large delete. The end of input is a no.
fn confirmed(shell: &Shell, entry: &Entry) -> Result<bool> {
    let limit: i64 = shell.config.value("hadoop.shell.safely.delete.limit.num.files")?;
    let files = entry.summary()?.files;
    if limit <= 0 || files <= limit as u64 {
        return Ok(true);
    }
    loop {
        eprint!("Proceed deleting {files} files? (Y or N) ");
        let Some(answer) = io::stdin().lines().next().transpose()? else { return Ok(false) };
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => shell.tell(format_args!("Invalid input: {answer}")),
        }
    }
}

pub fn rmdir(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "--ignore-fail-on-non-empty", 1..)?;
    shell.each(&flags.operands, |Entry { place, status, .. }| {
        if !status.is_dir {
            Err(place.error(NOT_DIRECTORY).into())
        } else if place.list()?.next().transpose()?.is_none() {
            Ok(place.delete(false).map(drop)?)
        } else if flags.has("--ignore-fail-on-non-empty") {
            Ok(())
        } else {
            Err(place.error("Directory is not empty").into())
        }
    })
}

pub fn expunge(shell: &Shell, args: &[String]) -> Outcome {
    // `-fs` is a generic option, so it has become the default cluster by now.
    let flags = Flags::parse(args, "-immediate", ..=0)?;
    Ok(shell.cluster(None)?.expunge_trash(flags.has("-immediate"))?)
}
