//! `du`, `df` and `count`.

use crate::shell::failure::{Outcome, unsupported};
use crate::shell::flags::Flags;
use crate::shell::format::{size, table};
use crate::shell::place::{Entry, Store};
use crate::shell::session::Shell;

pub fn du(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-s -h -v -x", ..)?;
    let mut rows = Vec::new();
    let mut add = |entry: &Entry| {
        let status = &entry.status;
        // A file's listing already says what it takes, which saves a call for each.
        let (len, consumed) = match status.is_dir {
            true => entry.summary().map(|summary| (summary.len, summary.space_consumed))?,
            false => (status.len, status.len * u64::from(status.replication)),
        };
        rows.push([size(len, flags.has("-h")), size(consumed, flags.has("-h")), entry.place.to_string()]);
        Ok(())
    };
    shell.each(&flags.operands_or("."), |entry| match entry.status.is_dir && !flags.has("-s") {
        true => shell.each_child(entry, |child| add(&child)),
        false => add(entry),
    })?;
    if flags.has("-v") && !rows.is_empty() {
        rows.insert(0, ["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"].map(String::from));
    }
    table(&rows, &[]).try_for_each(|line| shell.print(line))
}

pub fn df(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-h", ..)?;
    let mut rows = vec![["Filesystem", "Size", "Used", "Available", "Use%"].map(String::from)];
    shell.each(&flags.operands_or("/"), |entry| {
        let space = entry.place.capacity()?;
        let [total, used, remaining] = [space.total, space.used, space.remaining].map(|n| size(n, flags.has("-h")));
        let percent = (100.0 * space.used as f64 / space.total.max(1) as f64).round();
        let name = match &entry.place.store {
            Store::Local => "file:///",
            Store::Cluster(fs) => fs.url(),
        };
        rows.push([name.to_owned(), total, used, remaining, format!("{percent}%")]);
        Ok(())
    })?;
    table(&rows, &[1, 2, 3, 4]).filter(|_| rows.len() > 1).try_for_each(|line| shell.print(line))
}

pub fn count(shell: &Shell, args: &[String]) -> Outcome {
    const HEADINGS: [&str; 7] =
        ["QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA", "DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"];
    const WIDTHS: [usize; 7] = [12, 15, 15, 15, 12, 12, 18];
    let flags = Flags::parse(args, "-q -h -v -u -x -t -e -s", 1..)?;
    for (flag, feature) in [("-t", "storage types"), ("-e", "erasure coding"), ("-s", "snapshots")] {
        if flags.has(flag) {
            return Err(unsupported(&format!("{feature}, which {flag} shows")));
        }
    }
    let columns = match (flags.has("-u"), flags.has("-q")) {
        (true, _) => 0..4,
        (false, true) => 0..7,
        (false, false) => 4..7,
    };
    let print = |cells: [String; 7], path: &str| {
        let cells: String = columns.clone().map(|at| format!("{:>1$} ", cells[at], WIDTHS[at])).collect();
        shell.print(cells + path)
    };
    if flags.has("-x") && columns.start == 0 {
        shell.print("q or u option is given, the -x option is ignored.")?;
    }
    if flags.has("-v") {
        print(HEADINGS.map(String::from), "PATHNAME")?;
    }
    let size = |number| size(number, flags.has("-h"));
    let quota = |limit: Option<u64>, used: u64| match limit {
        None => ("none".to_owned(), "inf".to_owned()),
        Some(limit) => (size(limit), format!("{}{}", if used > limit { "-" } else { "" }, size(limit.abs_diff(used)))),
    };
    shell.each(&flags.operands, |entry| {
        let summary = entry.summary()?;
        let (names, names_left) = quota(summary.quota, summary.files + summary.directories);
        let (space, space_left) = quota(summary.space_quota, summary.space_consumed);
        let [directories, files, len] = [summary.directories, summary.files, summary.len].map(size);
        print([names, names_left, space, space_left, directories, files, len], &entry.place.to_string())
    })
}
