//! `put`, `get`, `cp`, `mv`, `moveFromLocal`, `getmerge` and `appendToFile`.

use std::io;

use dfs_client::{Error, Result};

use crate::shell::copy::{Copy, CopyOptions, Destination, Preserve, Sink, WriteOptions};
use crate::shell::failure::{EXISTS, Outcome, unsupported};
use crate::shell::flags::Flags;
use crate::shell::place::{Entry, Operand, Place, local_operand};
use crate::shell::session::Shell;

/// Enough files in flight that small ones share the cluster's syncs.
const DEFAULT_THREADS: usize = 16;
const MAX_THREADS: usize = 256;
const DEFAULT_QUEUE: usize = 1024;
const MAX_QUEUE: usize = 1 << 16;

fn copy_options(flags: &Flags) -> Outcome<CopyOptions> {
    if flags.has("-l") {
        return Err(unsupported("storage policies, which -l (lazy persist) needs"));
    }
    let count = |flag| Outcome::Ok(flags.number::<i32>(flag)?.map(|count| count.max(0) as usize));
    Ok(CopyOptions {
        overwrite: flags.has("-f"),
        direct: flags.has("-d"),
        verify: !flags.has("-ignoreCrc"),
        crc_files: flags.has("-crc"),
        preserve: if flags.has("-p") { Preserve::parse("")? } else { Preserve::default() },
        remove_sources: false,
        threads: count("-t")?.unwrap_or(DEFAULT_THREADS).min(MAX_THREADS),
        queue: count("-q")?.filter(|&files| files > 0).unwrap_or(DEFAULT_QUEUE).min(MAX_QUEUE),
    })
}

/// The sources and the destination, which is `.` after a single operand.
fn split<'a>(flags: &'a Flags) -> (&'a [&'a str], &'a str) {
    match &flags.operands[..] {
        [sources @ .., destination] if !sources.is_empty() => (sources, destination),
        sources => (sources, "."),
    }
}

fn local_operands(words: &[&str]) -> Outcome<Vec<Operand>> {
    words.iter().map(|word| local_operand(word)).collect()
}

pub fn put(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-f -p -l -d -t= -q=", 1..)?;
    upload(shell, &flags, copy_options(&flags)?)
}

pub fn move_from_local(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-f -p -l -d", 1..)?;
    upload(shell, &flags, CopyOptions { remove_sources: true, ..copy_options(&flags)? })
}

fn upload(shell: &Shell, flags: &Flags, options: CopyOptions) -> Outcome {
    let (sources, destination) = split(flags);
    let destination = Destination::expand(shell, destination)?;
    if sources != ["-"] {
        return Copy::new(shell, options).run(local_operands(sources)?, &destination);
    }
    let target = if destination.0.is_dir() { destination.0.place().child("-")?.look_up()? } else { destination.0 };
    let write = WriteOptions { overwrite: options.overwrite, direct: options.direct, ..Default::default() };
    let mut sink = match &target {
        Operand::Found(entry) if entry.status.is_dir || !write.overwrite => {
            return Err(entry.place.error(EXISTS).into());
        }
        Operand::Found(entry) => Sink::replace(entry, write)?,
        Operand::Missing(place) => Sink::create(place, write)?,
    };
    fill_from_stdin(shell, &mut sink)?;
    Ok(sink.commit()?)
}

fn fill_from_stdin(shell: &Shell, sink: &mut Sink) -> Outcome {
    let stdin = local_operand("-")?;
    Ok(sink.fill(shell.progress.meter(io::stdin().lock(), stdin.place()))?)
}

fn fill_from(shell: &Shell, sink: &mut Sink, source: &Entry) -> Result<()> {
    sink.fill(shell.progress.meter(source.open(true)?, &source.place))
}

pub fn get(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-f -p -crc -ignoreCrc -t= -q=", 1..)?;
    let (sources, destination) = split(&flags);
    let destination = Destination(local_operand(destination)?);
    Copy::new(shell, copy_options(&flags)?).run(shell.expand(sources)?, &destination)
}

pub fn cp(shell: &Shell, args: &[String]) -> Outcome {
    let mut args = args.to_vec();
    let preserve = args.iter().take_while(|arg| *arg != "--").position(|arg| arg.starts_with("-p"));
    let preserve = preserve.map(|at| Preserve::parse(&args.remove(at)[2..])).transpose()?.unwrap_or_default();
    let flags = Flags::parse(&args, "-f -d -t= -q=", 2..)?;
    let (sources, destination) = split(&flags);
    let destination = Destination::expand(shell, destination)?;
    Copy::new(shell, CopyOptions { preserve, ..copy_options(&flags)? }).run(shell.expand(sources)?, &destination)
}

pub fn mv(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "", 2..)?;
    let (sources, destination) = split(&flags);
    let destination = Destination::expand(shell, destination)?;
    let sources = shell.expand(sources)?;
    destination.admit(sources.len(), false)?;
    let rename = |source: Operand| {
        let source = source.existing()?;
        let target = destination.target_of(&source)?;
        if source.place.store.url() != target.store.url() {
            return Err(source.place.error("Does not match target filesystem"));
        }
        match target.look_up()? {
            Operand::Found(taken) => Err(taken.place.error(EXISTS)),
            Operand::Missing(target) => source.place.rename(&target),
        }
    };
    sources.into_iter().try_for_each(|source| shell.carry_on(rename(source).map_err(Into::into)))
}

pub fn getmerge(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-nl -skip-empty-file", 2..)?;
    let (sources, target) = split(&flags);
    let target = local_operand(target)?;
    target.entry().map(Entry::require_file).transpose()?;
    let mut files = Vec::new();
    let mut add = |entry: Entry| {
        if !entry.status.is_dir {
            shell.progress.expect(entry.status.len);
            files.push(entry);
        }
        Ok(())
    };
    shell.each(
        sources,
        |entry| if entry.status.is_dir { shell.each_child(entry, &mut add) } else { add(entry.clone()) },
    )?;
    if shell.has_failed() {
        return Ok(());
    }
    let write = WriteOptions { overwrite: true, ..Default::default() };
    let mut sink = match &target {
        Operand::Found(entry) => Sink::replace(entry, write)?,
        Operand::Missing(place) => place.parent().mkdirs().and_then(|()| Sink::create(place, write))?,
    };
    for file in files.iter().filter(|file| file.status.len > 0 || !flags.has("-skip-empty-file")) {
        fill_from(shell, &mut sink, file)?;
        if flags.has("-nl") {
            sink.fill(&b"\n"[..])?;
        }
    }
    Ok(sink.commit()?)
}

pub fn append_to_file(shell: &Shell, args: &[String]) -> Outcome {
    if args.len() < 2 {
        return Err(Error::io("missing destination argument").into());
    }
    let flags = Flags::parse(args, "-n", 2..)?;
    let (words, target) = split(&flags);
    let Destination(target) = Destination::expand(shell, target)?;
    target.entry().map(Entry::require_file).transpose()?;
    let from_stdin = words.contains(&"-");
    if from_stdin && words.len() > 1 {
        return Err(Error::io("stdin (-) must be the sole input argument when present").into());
    }
    let sources = if from_stdin { Vec::new() } else { appendable(shell, words, target.place())? };
    if let Operand::Missing(place) = &target {
        place.create_empty()?;
    }
    let mut sink = Sink::append(target.place(), flags.has("-n"))?;
    let filled = match from_stdin {
        true => fill_from_stdin(shell, &mut sink),
        false => sources.iter().try_for_each(|source| Ok(fill_from(shell, &mut sink, source)?)),
    };
    // Close even after a failed read, or the file would stay locked until its lease ran out.
    let closed = sink.commit();
    filled.and(closed.map_err(Into::into))
}

/// Checks every source before the first byte is appended, since an append cannot be taken back.
fn appendable(shell: &Shell, words: &[&str], target: &Place) -> Outcome<Vec<Entry>> {
    let check = |operand: Operand| {
        let source = operand.existing()?;
        if target.is_within(&source)? && !source.status.is_dir {
            return Err(source.place.error("Is its own destination").into());
        }
        if !source.is_special {
            source.open(true)?;
        }
        shell.progress.expect(source.status.len);
        Ok(source)
    };
    local_operands(words)?.into_iter().map(check).collect()
}
