//! Copies files and trees: one thread walks and makes directories, and a pool copies the files.

use std::collections::HashSet;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Mutex, OnceLock};
use std::thread;

use dfs_client::{Error, Result};

use super::sink::write_crc_file;
use super::{Destination, Preserve, Sink, WriteOptions};
use crate::shell::failure::{EXISTS, Failure, NOT_DIRECTORY, Outcome};
use crate::shell::place::{Entry, Operand, Place};
use crate::shell::session::{Shell, lock};

pub struct CopyOptions {
    pub overwrite: bool,
    pub direct: bool,
    pub verify: bool,
    pub crc_files: bool,
    pub preserve: Preserve,
    /// Delete each source that was copied whole and has not changed since.
    pub remove_sources: bool,
    pub threads: usize,
    /// Files that may wait for a thread.
    pub queue: usize,
}

pub struct Copy<'a> {
    shell: &'a Shell,
    options: CopyOptions,
    /// The failure after which no other file can succeed.
    fatal: OnceLock<Error>,
    /// The files to delete once all copying is over; a link in the tree may need them until then.
    moved: Mutex<Vec<Entry>>,
}

/// One source and where it goes.
struct Step {
    source: Entry,
    target: Place,
    /// The user named the target itself, so a link there is followed.
    named: bool,
    /// This copy made the target's directory, so there is no need to ask what it holds.
    fresh: bool,
    /// The source was reached through a link, so it is not part of the tree to remove.
    linked: bool,
}

/// The state of the walking thread.
struct Walk {
    /// `None` when it copies the files itself.
    pool: Option<SyncSender<Step>>,
    /// The source directories being copied, outermost first.
    ancestors: Vec<Entry>,
    /// Directories with work left for when their files are done, children first.
    directories: Vec<Step>,
}

impl<'a> Copy<'a> {
    pub fn new(shell: &'a Shell, options: CopyOptions) -> Self {
        Self { shell, options, fatal: OnceLock::new(), moved: Mutex::default() }
    }

    pub fn run(self, sources: Vec<Operand>, destination: &Destination) -> Outcome {
        if sources.is_empty() {
            return Ok(());
        }
        destination.admit(sources.len(), self.options.overwrite)?;
        let mut names = HashSet::new();
        let clash = sources.iter().map(Operand::place).find(|source| !names.insert(source.name()));
        if let Some(second) = clash.filter(|_| self.options.remove_sources && self.options.overwrite) {
            return Err(second.error("Would overwrite another source of the same name").into());
        }
        // Sources of one name must arrive in the order given.
        let parallel = clash.is_none() && self.options.threads > 1 && (sources.len() > 1 || sources[0].is_dir());
        let (sender, receiver) = mpsc::sync_channel(self.options.queue);
        let receiver = Mutex::new(receiver);
        let directories = thread::scope(|scope| {
            for _ in 0..if parallel { self.options.threads } else { 0 } {
                scope.spawn(|| self.work(&receiver));
            }
            let mut walk = Walk { pool: parallel.then_some(sender), ancestors: Vec::new(), directories: Vec::new() };
            let walked = sources.into_iter().try_for_each(|source| self.start(source, destination, &mut walk));
            walked.map(|()| walk.directories)
        })?;
        self.check_alive()?;
        self.finish(&directories)
    }

    fn start(&self, source: Operand, destination: &Destination, walk: &mut Walk) -> Outcome {
        let visited = source.existing().map_err(Failure::from).and_then(|source| {
            let target = destination.target_of(&source)?;
            let named = target.path == destination.0.place().path;
            let fresh = destination.0.entry().is_none();
            self.visit(Step { source, target, named, fresh, linked: false }, walk)
        });
        self.shell.carry_on(visited)
    }

    fn visit(&self, step: Step, walk: &mut Walk) -> Outcome {
        self.check_alive()?;
        if step.source.status.is_dir {
            return self.copy_directory(step, walk);
        }
        if step.source.is_special && !walk.ancestors.is_empty() {
            return Err(step.source.place.error("Is a pipe, socket or device").into());
        }
        self.shell.progress.expect(step.source.status.len);
        match &walk.pool {
            Some(pool) => pool.send(step).expect("the queue outlives the walk"),
            None => self.copy_file(step)?,
        }
        Ok(())
    }

    fn copy_directory(&self, step: Step, walk: &mut Walk) -> Outcome {
        let Step { source, target, .. } = &step;
        if source.is_link {
            let loops = walk.ancestors.iter().any(|ancestor| ancestor.place.is_within(source).unwrap_or(false));
            if loops || target.is_within(source)? {
                return Err(source.place.error("Is a link to a directory that holds it or its copy").into());
            }
        }
        let fresh = match step.existing_target()? {
            Some(entry) if !entry.status.is_dir => return Err(target.error(NOT_DIRECTORY).into()),
            Some(entry) if entry.is_link && !step.named => {
                return Err(target.error("Is a link, which could lead out of the destination").into());
            }
            Some(_) => false,
            None => target.mkdirs().map(|()| true)?,
        };
        let linked = step.linked || source.is_link;
        walk.ancestors.push(source.clone());
        let copied = self.shell.each_child(source, |child| {
            let target = target.child(child.place.name())?;
            self.visit(Step { source: child, target, named: false, fresh, linked }, walk)
        });
        walk.ancestors.pop();
        if self.options.remove_sources || self.options.preserve != Preserve::default() {
            walk.directories.push(step);
        }
        copied
    }

    fn work(&self, queue: &Mutex<Receiver<Step>>) {
        loop {
            let Ok(step) = lock(queue).recv() else { return };
            if self.fatal.get().is_none()
                && let Err(Failure::Error(error)) = self.shell.carry_on(self.copy_file(step).map_err(Failure::from))
            {
                self.fatal.get_or_init(|| error);
            }
        }
    }

    fn check_alive(&self) -> Result<()> {
        self.fatal.get().cloned().map_or(Ok(()), Err)
    }

    fn copy_file(&self, step: Step) -> Result<()> {
        let Step { source, target, .. } = &step;
        let existing = step.existing_target()?;
        if existing.as_ref().is_some_and(|entry| entry.status.is_dir || !self.options.overwrite) {
            return Err(target.error(EXISTS));
        }
        let onto_itself = existing.is_some() && target.is_within(source)?;
        if onto_itself && (self.options.direct || self.options.remove_sources) {
            return Err(source.place.error("Is its own destination"));
        }
        let options = WriteOptions {
            overwrite: self.options.overwrite,
            direct: self.options.direct,
            // A private file is never readable by others, even while it is being written.
            mode: self.options.preserve.mode.then_some(source.status.permission & 0o777 | 0o600),
            durable: self.options.remove_sources,
        };
        let input = source.open(self.options.verify)?;
        let mut sink = match &existing {
            Some(existing) if step.named => Sink::replace(existing, options)?,
            _ => Sink::create(target, options)?,
        };
        sink.fill(self.shell.progress.meter(input, &source.place))?;
        sink.commit()?;
        if self.options.crc_files {
            write_crc_file(target)?;
        }
        self.options.preserve.apply(source, target)?;
        if self.options.remove_sources && !step.linked && !source.is_special {
            lock(&self.moved).push(step.source);
        }
        Ok(())
    }

    fn finish(&self, directories: &[Step]) -> Outcome {
        let carry_on = |result: Result<()>| self.shell.carry_on(result.map_err(Failure::from));
        for step in directories {
            carry_on(self.options.preserve.apply(&step.source, &step.target))?;
        }
        // Links go first, while what they point to can still be compared.
        let mut moved = lock(&self.moved);
        moved.sort_by_key(|file| !file.is_link);
        for file in moved.iter() {
            carry_on(remove_if_unchanged(file))?;
        }
        for Step { source, .. } in directories.iter().filter(|step| self.options.remove_sources && !step.linked) {
            match self.shell.has_failed() {
                false => carry_on(source.place.delete(false).map(drop))?,
                // What was not moved has been reported, and keeps its directories.
                true if !source.is_link => drop(source.place.delete(false)),
                true => {}
            }
        }
        Ok(())
    }
}

impl Step {
    fn existing_target(&self) -> Result<Option<Entry>> {
        Ok(if self.fresh { None } else { self.target.clone().look_up()?.existing().ok() })
    }
}

fn remove_if_unchanged(file: &Entry) -> Result<()> {
    let version = |entry: &Entry| (entry.status.id, entry.status.len, entry.status.modified);
    match file.place.clone().look_up()?.entry() {
        Some(now) if version(now) != version(file) => {
            Err(file.place.error("Changed while it was copied, so it is kept"))
        }
        _ => file.place.delete(false).map(drop),
    }
}
