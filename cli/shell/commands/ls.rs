//! `ls`.

use std::cmp::Reverse;

use dfs_client::FileStatus;
use dfs_protocol::acl::symbolic_mode;
use jiff::tz::TimeZone;

use crate::output;
use crate::shell::failure::{Outcome, unsupported};
use crate::shell::flags::Flags;
use crate::shell::format;
use crate::shell::place::{Entry, Store};
use crate::shell::session::Shell;

/// Entries held at once when they are listed by name. Columns can only widen from one batch to the next.
const BATCH: usize = 10_000;
/// The same under `-R`, where Hadoop's column widths follow groups of this size.
const RECURSIVE_BATCH: usize = 100;

struct Listing<'a> {
    shell: &'a Shell,
    flags: &'a Flags<'a>,
    zone: TimeZone,
    /// Of replication, owner, group and size.
    widths: [usize; 4],
}

pub fn ls(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-C -d -h -q -R -t -S -r -u -e", ..)?;
    if flags.has("-e") {
        return Err(unsupported("erasure coding, which -e shows"));
    }
    let mut listing = Listing { shell, flags: &flags, zone: TimeZone::system(), widths: [3, 0, 0, 10] };
    shell.each(&flags.operands_or("."), |entry| {
        if entry.status.is_dir && !flags.has("-d") {
            return listing.directory(entry);
        }
        listing.widen(&entry.status);
        listing.line(entry)
    })
}

impl Listing<'_> {
    fn directory(&mut self, directory: &Entry) -> Outcome {
        // Only a cluster knows how many entries there are before they have all been read.
        let whole = ["-t", "-S", "-r"].iter().any(|flag| self.flags.has(flag));
        let limit = match directory.place.store {
            _ if whole => usize::MAX,
            _ if self.flags.has("-R") => RECURSIVE_BATCH,
            Store::Cluster(_) => BATCH,
            Store::Local => usize::MAX,
        };
        let mut batch = Vec::new();
        let mut first = true;
        self.shell.each_child(directory, |child| {
            if batch.len() == limit {
                self.print(&mut batch, std::mem::take(&mut first).then_some(directory.status.children))?;
            }
            batch.push(child);
            Ok(())
        })?;
        let found = first.then_some(batch.len() as u64);
        self.print(&mut batch, found)
    }

    /// Prints and empties `batch`, after the heading if `found` is the directory's size.
    fn print(&mut self, batch: &mut Vec<Entry>, found: Option<u64>) -> Outcome {
        let recursive = self.flags.has("-R");
        if let Some(found @ 1..) = found.filter(|_| !recursive && !self.flags.has("-C")) {
            self.shell.print(format_args!("Found {found} items"))?;
        }
        self.sort(batch);
        batch.iter().for_each(|entry| self.widen(&entry.status));
        for entry in batch.drain(..) {
            self.line(&entry)?;
            if recursive && entry.status.is_dir && !entry.is_link {
                self.shell.carry_on(self.directory(&entry))?;
            }
        }
        Ok(())
    }

    /// Entries arrive by name, and ties stay in that order even under `-r`.
    fn sort(&self, batch: &mut [Entry]) {
        let by_time = self.flags.has("-t");
        let key = |entry: &Entry| if by_time { self.time(&entry.status) } else { entry.status.len };
        match (by_time || self.flags.has("-S"), self.flags.has("-r")) {
            (true, false) => batch.sort_by_cached_key(|entry| Reverse(key(entry))),
            (true, true) => batch.sort_by_cached_key(key),
            (false, true) => batch.reverse(),
            (false, false) => {}
        }
    }

    fn time(&self, status: &FileStatus) -> u64 {
        if self.flags.has("-u") { status.accessed } else { status.modified }
    }

    fn widen(&mut self, status: &FileStatus) {
        let digits = |number: u64| number.checked_ilog10().unwrap_or(0) as usize + 1;
        let (owner, group) = (status.owner.chars().count(), status.group.chars().count());
        let needed = [digits(status.replication.into()), owner, group, digits(status.len)];
        self.widths = std::array::from_fn(|column| self.widths[column].max(needed[column]));
    }

    fn line(&self, entry: &Entry) -> Outcome {
        let mut path = entry.place.to_string();
        if self.flags.has("-q") {
            path = path.chars().map(|c| if is_printable(c) { c } else { '?' }).collect();
        }
        if self.flags.has("-C") {
            return self.shell.print(path);
        }
        let status @ FileStatus { owner, group, .. } = &entry.status;
        let (kind, copies) = if status.is_dir { ('d', "-".to_owned()) } else { ('-', status.replication.to_string()) };
        let (mode, acl) = (symbolic_mode(status.permission), if status.has_acl { '+' } else { ' ' });
        let size = format::size(status.len, self.flags.has("-h"));
        let time = output::time(self.time(status), &self.zone, "%Y-%m-%d %H:%M");
        let [a, b, c, d] = self.widths;
        self.shell.print(format_args!("{kind}{mode}{acl}{copies:>a$} {owner:b$} {group:c$} {size:>d$} {time} {path}"))
    }
}

/// False for control, format, private-use and unassigned characters.
fn is_printable(c: char) -> bool {
    // The standard library shows its table of these only through `escape_debug`, which at the start of a string
    // also escapes combining marks.
    c.is_ascii_graphic() || !c.is_control() && (c.is_whitespace() || format!("a{c}").escape_debug().count() == 2)
}
