//! `distcp`: copies trees between clusters, HDFS included, with many maps at once.
//!
//! Each file appears whole or not at all, so a run that fails can be taken up again with `-update`. What has to wait
//! for every copy, which is `-delete` and the attributes of directories, is left to one reducer.

mod place;
mod plan;

use anyhow::{Context, Result, bail, ensure};
use dfs_client::Config;
use serde::{Deserialize, Serialize};

use self::place::{Entry, Places};
use crate::{Definition, Job, JobArgs, Source, Split, Task};

const USAGE: &str = "[-update | -overwrite] [-delete] [-p[rbugpt]] [-skipcrccheck] [-m MAPS] SOURCE... TARGET";
const COUNTERS: &str = "DistCp Counters";

const UPDATE: &str = "distcp.sync.folders";
const OVERWRITE: &str = "distcp.copy.overwrite";
const DELETE: &str = "distcp.delete.missing.source";
const SKIP_CRC: &str = "distcp.skip.crc";
const PRESERVE: &str = "distcp.preserve.status";
const MAPS: &str = "distcp.max.maps";

pub const DISTCP: Definition = Definition::new("distcp", build).with_arguments(USAGE, arguments);

#[derive(Clone)]
struct Options {
    update: bool,
    overwrite: bool,
    delete: bool,
    skip_crc: bool,
    /// The letters of `-p`.
    preserve: String,
    maps: Option<usize>,
}

/// One thing to do. `to` and `from` are full URLs.
#[derive(Serialize, Deserialize)]
enum Step {
    Copy { from: Entry, to: String },
    Remove { to: String },
}

fn arguments(words: Vec<String>, mut config: Config) -> Result<JobArgs> {
    let (mut words, mut inputs) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        match word.as_str() {
            "-update" => config.set(UPDATE, true),
            "-overwrite" => config.set(OVERWRITE, true),
            "-delete" => config.set(DELETE, true),
            "-skipcrccheck" => config.set(SKIP_CRC, true),
            "-m" => config.set(MAPS, words.next().context("-m needs a number")?),
            "-p" => config.set(PRESERVE, "rbugpt"),
            _ if word.starts_with("-p") => config.set(PRESERVE, &word[2..]),
            _ if word.starts_with('-') => bail!("distcp has no flag {word}; it takes {USAGE}"),
            _ => inputs.push(word),
        }
    }
    let output = inputs.pop().filter(|_| !inputs.is_empty()).with_context(|| format!("distcp takes {USAGE}"))?;
    Ok(JobArgs { inputs, output, config })
}

fn build(args: &JobArgs) -> Result<Job> {
    let options = Options::new(&args.config)?;
    let (args, planning, copying, finishing) = (args.clone(), options.clone(), options.clone(), options.clone());
    let splits = Source::Splits(Box::new(move |storage, slots| plan::splits(&args, &planning, storage, slots)));
    let job = Job::default().without_commit().raw_input(splits, move |task, split| copying.map(task, split));
    if !options.has_last_steps() {
        return Ok(job);
    }
    // Children come before their directory, whose new mode may shut this user out.
    Ok(job.raw_order(|a, b| b.cmp(a)).raw_reduce(move |task, records| {
        let mut places = Places::new(task.storage(), task.config());
        while records.advance()? {
            finishing.finish(task, &mut places, &serde_json::from_slice(records.value())?)?;
        }
        Ok(())
    }))
}

impl Options {
    fn new(config: &Config) -> Result<Self> {
        let [update, overwrite, delete, skip_crc] = [UPDATE, OVERWRITE, DELETE, SKIP_CRC].map(|key| config.flag(key));
        let (update, overwrite, delete, skip_crc) = (update?, overwrite?, delete?, skip_crc?);
        let preserve = config.get(PRESERVE).unwrap_or_default().to_ascii_lowercase();
        ensure!(
            preserve.chars().all(|letter| "rbugpt".contains(letter)),
            "-p takes the letters rbugpt, not {preserve}"
        );
        ensure!(!(update && overwrite), "-update and -overwrite exclude each other");
        ensure!(!delete || update || overwrite, "-delete needs -update or -overwrite");
        Ok(Self { update, overwrite, delete, skip_crc, preserve, maps: config.parse(MAPS)? })
    }

    fn has_last_steps(&self) -> bool {
        self.delete || self.preserve.contains(['u', 'g', 'p', 't'])
    }

    fn map(&self, task: &Task, split: &Split) -> Result<()> {
        ensure!(!self.has_last_steps() || task.spec().reducers > 0, "-delete and -p need a reducer");
        let (steps, mut places) = (Vec::<Step>::deserialize(&split.data)?, Places::new(task.storage(), task.config()));
        let mut last_steps = (task.spec().reducers > 0).then(|| task.collector());
        for (done, step) in steps.iter().enumerate() {
            task.set_fraction(done as f32 / steps.len() as f32);
            task.tick()?;
            let (Step::Copy { to, .. } | Step::Remove { to }) = step;
            match step {
                Step::Copy { from, to } if !from.is_dir => {
                    self.copy(task, &mut places, from, to).with_context(|| format!("cannot copy {}", from.url))?;
                    continue;
                }
                Step::Copy { .. } => {
                    places.at(to)?.make_directory()?;
                    task.count(COUNTERS, "DIR_COPY", 1);
                }
                Step::Remove { .. } => {}
            }
            if let Some(last_steps) = &mut last_steps {
                last_steps.collect(0, to.as_bytes(), &serde_json::to_vec(step)?)?;
            }
        }
        last_steps.map_or(Ok(()), |last_steps| last_steps.finish())
    }

    fn copy(&self, task: &Task, places: &mut Places, from: &Entry, to: &str) -> Result<()> {
        let (source, target) = (places.at(&from.url)?, places.at(to)?);
        task.set_status(&from.url);
        let skip = match target.entry()? {
            Some(there) if there.is_dir => bail!("{to} is a directory"),
            Some(there) if self.update => {
                there.len == from.len && (self.skip_crc || source.crc(task)? == target.crc(task)?)
            }
            there => there.is_some() && !self.overwrite,
        };
        if skip {
            task.count(COUNTERS, "Files Skipped", 1);
            task.count(COUNTERS, "Bytes Skipped", from.len);
        } else {
            let (len, crc) = source.copy_to(task, &target, from, &self.preserve)?;
            if !self.skip_crc && target.crc(task)? != crc {
                target.remove()?;
                bail!("the copy at {to} had another checksum, and has been removed");
            }
            task.count(COUNTERS, "Files Copied", 1);
            task.count(COUNTERS, "Bytes Copied", len);
        }
        if self.update || !skip { target.take_attributes(from, &self.preserve) } else { Ok(()) }
    }

    fn finish(&self, task: &Task, places: &mut Places, step: &Step) -> Result<()> {
        task.tick()?;
        match step {
            Step::Copy { from, to } => places.at(to)?.take_attributes(from, &self.preserve),
            Step::Remove { to } => places.at(to)?.remove().inspect(|()| task.count(COUNTERS, "Paths Deleted", 1)),
        }
    }
}
