//! `mkdir`, `touch`, `touchz`, `truncate`, `concat` and `setrep`.

use std::fs::File;
use std::time::Duration;

use dfs_client::{Error, Result};
use dfs_protocol::now_ms;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::shell::failure::{EXISTS, NOT_DIRECTORY, Outcome, misuse};
use crate::shell::flags::{Flags, number};
use crate::shell::place::{Operand, Place, Store};
use crate::shell::session::Shell;

pub fn mkdir(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-p", 1..)?;
    shell.each_operand(&flags.operands, |operand| match operand {
        Operand::Found(entry) if !entry.status.is_dir => Err(entry.place.error(NOT_DIRECTORY).into()),
        Operand::Found(entry) if !flags.has("-p") => Err(entry.place.error(EXISTS).into()),
        Operand::Found(_) => Ok(()),
        Operand::Missing(place) => {
            if !flags.has("-p") {
                place.parent().look_up()?.existing()?;
            }
            Ok(place.mkdirs()?)
        }
    })
}

pub fn touchz(shell: &Shell, args: &[String]) -> Outcome {
    shell.each_operand(&Flags::parse(args, "", 1..)?.operands, |operand| match operand {
        Operand::Missing(place) => Ok(place.require_parent().and_then(|()| place.create_empty())?),
        Operand::Found(entry) => {
            entry.require_file()?;
            if entry.status.len > 0 {
                return Err(entry.place.error("Not a zero-length file").into());
            }
            // A file that is being written can show a length of zero, so it is not created anew.
            Ok(entry.place.set_times(Some(now_ms()), Some(now_ms()))?)
        }
    })
}

pub fn touch(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-a -m -c -t=", 1..)?;
    let given = flags.value("-t").map(parse_timestamp).transpose()?;
    let time = given.unwrap_or_else(now_ms);
    let (modified, accessed) = (flags.has("-m") || !flags.has("-a"), flags.has("-a") || !flags.has("-m"));
    shell.each_operand(&flags.operands, |operand| {
        if let Operand::Missing(place) = &operand {
            place.require_parent()?;
            if flags.has("-c") {
                return Ok(());
            }
            place.create_empty()?;
            if given.is_none() {
                return Ok(());
            }
        }
        Ok(operand.place().set_times(modified.then_some(time), accessed.then_some(time))?)
    })
}

fn parse_timestamp(text: &str) -> Outcome<u64> {
    let instant = DateTime::strptime("%Y%m%d:%H%M%S", text).and_then(|local| TimeZone::system().to_timestamp(local));
    instant.ok().and_then(|instant| instant.as_millisecond().try_into().ok()).ok_or_else(|| {
        misuse(format!("Unable to parse the specified timestamp {text}. The expected format is yyyyMMdd:HHmmss"))
    })
}

pub fn truncate(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-w", 2..)?;
    let len: i64 =
        number(flags.operands[0]).inspect_err(|_| shell.warn("Illegal length, a non-negative integer expected"))?;
    let len = u64::try_from(len).map_err(|_| misuse("length must be >= 0"))?;
    let done = |place: &Place| shell.announce(format_args!("Truncated {place} to length: {len}\n"));
    let mut recovering = Vec::new();
    shell.each(&flags.operands[1..], |entry| {
        let (place, old) = (&entry.place, entry.status.len);
        entry.require_file()?;
        if len > old {
            let sizes = format!("Current size: {old}, truncate size: {len}.");
            return Err(misuse(format!("Cannot truncate to a larger file size. {sizes}")));
        }
        let finished = match &place.store {
            Store::Cluster(fs) => fs.truncate(&place.path, len)?,
            Store::Local => {
                place.named(File::options().write(true).open(&place.path).and_then(|file| file.set_len(len)))?;
                true
            }
        };
        match (finished, flags.has("-w")) {
            (true, _) => done(place),
            (false, true) => recovering.push(place.clone()),
            (false, false) => shell.announce(format_args!(
                "Truncating {place} to length: {len}. \
                 Wait for block recovery to complete before further updating this file.\n"
            )),
        }
        Ok(())
    })?;
    for place in &recovering {
        shell.announce(format_args!("Waiting for {place} ...\n"));
        wait_until(|| place.cluster("truncate")?.is_file_closed(&place.path))?;
        done(place);
    }
    Ok(())
}

/// Hadoop's protocol has no call that waits, so this asks again: soon at first, then every second.
fn wait_until(mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    let mut pause = Duration::from_millis(5);
    while !done()? {
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_secs(1));
    }
    Ok(())
}

pub fn concat(shell: &Shell, args: &[String]) -> Outcome {
    const USAGE: &str = "<target path> <src path> <src path> ...";
    let operands = shell.expand(&Flags::parse(args, "", ..)?.operands)?;
    // After a glob without a match, another file would be taken for the target, or a part left out.
    if shell.has_failed() {
        return Ok(());
    }
    let refuse = |problem: String| Err(Error::io(problem).into());
    let Some((target, sources)) = operands.split_first() else {
        return refuse(format!("Target path not specified. {USAGE}"));
    };
    let is_file = |operand: &Operand| operand.entry().is_some_and(|entry| !entry.status.is_dir);
    if sources.len() < 2 {
        refuse(format!("The number of source paths is less than 2. {USAGE}"))
    } else if !is_file(target) {
        refuse(format!("Target path {} does not exist or is not file.", target.place().url()))
    } else if let Some(source) = sources.iter().find(|source| !is_file(source)) {
        refuse(format!("{} does not exist or is not file.", source.place().url()))
    } else if let Some(source) = sources.iter().find(|it| it.place().store.url() != target.place().store.url()) {
        Err(source.place().error("Does not match target filesystem").into())
    } else {
        let paths: Vec<&str> = sources.iter().map(|source| source.place().path.as_str()).collect();
        Ok(target.place().cluster("concat")?.concat(&target.place().path, &paths)?)
    }
}

pub fn setrep(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-R -w", 2..)?;
    let copies: i16 =
        number(flags.operands[0]).inspect_err(|_| shell.warn("Illegal replication, a positive integer expected"))?;
    let copies = u16::try_from(copies).ok().filter(|&n| n > 0).ok_or_else(|| misuse("replication must be >= 1"))?;
    let mut changed = Vec::new();
    shell.walk(&flags.operands[1..], true, |entry| {
        let place = &entry.place;
        if !entry.status.is_dir {
            if !place.cluster("replication")?.set_replication(&place.path, copies)? {
                return Err(Error::io(format!("Could not set replication for: {place}")).into());
            }
            shell.announce(format_args!("Replication {copies} set: {place}\n"));
            changed.extend(flags.has("-w").then(|| (place.clone(), entry.status.len)));
        }
        Ok(())
    })?;
    for (place, len) in &changed {
        shell.announce(format_args!("Waiting for {place} ..."));
        let fs = place.cluster("replication")?;
        wait_until(|| {
            Ok(fs.block_locations(&place.path, 0, *len)?.iter().all(|it| it.nodes.len() == usize::from(copies)))
        })?;
        shell.announce(" done\n");
    }
    Ok(())
}
