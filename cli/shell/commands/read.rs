//! `cat`, `text`, `head`, `tail` and `checksum`.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::time::Duration;

use dfs_client::codec::{Codec, SNIFF_LEN};
use dfs_client::sequence_file;

use crate::shell::failure::Outcome;
use crate::shell::flags::Flags;
use crate::shell::place::{self, Entry, Place, Store, pump};
use crate::shell::session::Shell;

/// The bytes that `head` and `tail` show.
const EXCERPT: u64 = 1024;
const FOLLOW_PAUSE_MS: u64 = 5000;

fn print_all(shell: &Shell, place: &Place, mut input: impl BufRead) -> Outcome {
    pump(&mut input, |error| place.error(error), |piece| shell.write(piece))
}

pub fn cat(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-ignoreCrc", 1..)?;
    shell.each(&flags.operands, |entry| print_all(shell, &entry.place, entry.open(!flags.has("-ignoreCrc"))?))
}

pub fn text(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-ignoreCrc", 1..)?;
    shell.each(&flags.operands, |entry| {
        let place = &entry.place;
        let mut rest = entry.open(!flags.has("-ignoreCrc"))?;
        let mut head = Vec::new();
        place.named(rest.by_ref().take(SNIFF_LEN as u64).read_to_end(&mut head))?;
        let input = head.as_slice().chain(rest);
        if sequence_file::is_sequence_file(&head) {
            print_records(shell, place, input)
        } else if head.starts_with(b"Obj\x01") {
            Err(place.error("dfs does not decode Avro files; `cat` prints their bytes").into())
        } else if let Some(codec) = Codec::sniff(&head).or(Codec::from_path(&place.path)) {
            print_all(shell, place, BufReader::with_capacity(128 << 10, place.named(codec.decoder(input))?))
        } else {
            print_all(shell, place, input)
        }
    })
}

fn print_records(shell: &Shell, place: &Place, input: impl BufRead) -> Outcome {
    let mut reader = place.named(sequence_file::Reader::new(input))?;
    let [keys, values] = place.named(reader.header().writables())?;
    let mut line = Vec::new();
    while let Some((key, value)) = place.named(reader.next_record())? {
        line.clear();
        place.named(keys.decode(key))?.write_text(&mut line);
        line.push(b'\t');
        place.named(values.decode(value))?.write_text(&mut line);
        line.push(b'\n');
        shell.write(&line)?;
    }
    Ok(())
}

pub fn head(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "", 1..=1)?;
    let entry = place::literal(shell, flags.operands[0])?.existing()?;
    print_all(shell, &entry.place, entry.open(true)?.take(EXCERPT))
}

pub fn tail(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-f -s=", 1..=1)?;
    let pause = Duration::from_millis(flags.number("-s")?.filter(|&ms| ms > 0).unwrap_or(FOLLOW_PAUSE_MS));
    let entry = place::literal(shell, flags.operands[0])?.existing()?;
    let mut printed = print_from(shell, &entry, |len| len.saturating_sub(EXCERPT))?;
    while flags.has("-f") {
        shell.flush()?;
        if stdout_closes_within(pause) {
            break;
        }
        printed = print_from(shell, &entry, |len| printed.min(len))?;
    }
    Ok(())
}

/// Prints from the offset that `start` picks for the file's length, and returns the offset reached.
fn print_from(shell: &Shell, entry: &Entry, start: impl FnOnce(u64) -> u64) -> Outcome<u64> {
    let (place, mut input) = (&entry.place, entry.open(true)?);
    let len = place.named(input.seek(SeekFrom::End(0)))?;
    place.named(input.seek(SeekFrom::Start(start(len))))?;
    print_all(shell, place, &mut input)?;
    Ok(place.named(input.stream_position())?)
}

/// Sleeps for `pause`, unless the reader of stdout goes away: `tail -f | head` must end though the file is idle.
fn stdout_closes_within(pause: Duration) -> bool {
    use rustix::event::{PollFd, PollFlags, poll};
    let stdout = io::stdout();
    poll(&mut [PollFd::new(&stdout, PollFlags::empty())], pause.try_into().ok().as_ref()).is_ok_and(|ready| ready > 0)
}

pub fn checksum(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-v", 1..)?;
    shell.each(&flags.operands, |entry| {
        entry.require_file()?;
        let checksum = match &entry.place.store {
            Store::Local => "NONE".to_owned(),
            Store::Cluster(fs) => {
                let checksum = fs.checksum(&entry.place.path)?;
                format!("{}\t{}", checksum.algorithm, hex::encode(checksum.bytes))
            }
        };
        let block_size =
            if flags.has("-v") { format!("\tBlockSize={}", entry.status.block_size) } else { String::new() };
        shell.print(format_args!("{}\t{checksum}{block_size}", entry.place))
    })
}
