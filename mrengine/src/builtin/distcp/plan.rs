//! Lists what to copy and where to, and shares it out among the maps.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use dfs_client::path::{is_within, join};

use super::place::{Entry, Places};
use super::{Options, Step};
use crate::{JobArgs, Split, Storage};

/// The plan holds every path, and the coordinator keeps it in memory.
const MAX_PATHS: usize = 500_000;
/// Making a file takes about as long as copying this much.
const BYTES_PER_PATH: u64 = 1 << 20;
/// A map is worth starting for this much.
const MIN_MAP_BYTES: u64 = 16 << 20;

pub(super) fn splits(args: &JobArgs, options: &Options, storage: &Storage, slots: usize) -> Result<Vec<Split>> {
    let mut places = Places::new(storage, &args.config);
    let roots = roots(args, options, &mut places)?;
    let copies = walk(roots, &mut places)?;
    let mut steps = if options.delete { strays(&args.output, &copies, &mut places)? } else { Vec::new() };
    steps.extend(copies.into_iter().map(|(to, from)| Step::Copy { from, to }));

    let weight = |step: &Step| BYTES_PER_PATH + if let Step::Copy { from, .. } = step { from.len } else { 0 };
    let total: u64 = steps.iter().map(weight).sum();
    let share = options.maps.map_or((total / (2 * slots as u64)).max(MIN_MAP_BYTES), |maps| total / maps.max(1) as u64);
    let (mut shares, mut before) = (BTreeMap::<u64, Vec<Step>>::new(), 0);
    for step in steps {
        let map = (before + weight(&step) / 2) / (share + 1);
        before += weight(&step);
        shares.entry(map).or_default().push(step);
    }
    shares.values().map(|steps| Ok(Split { data: serde_json::to_value(steps)?, ..Split::default() })).collect()
}

/// Each source, and what it becomes. As in Hadoop, `-update` and `-overwrite` copy a directory's contents.
fn roots(args: &JobArgs, options: &Options, places: &mut Places) -> Result<Vec<(Entry, String)>> {
    let mut sources = Vec::new();
    for input in &args.inputs {
        let found = places.at(input)?.matches()?;
        ensure!(!found.is_empty(), "{input} does not exist");
        sources.extend(found);
    }
    ensure!(!sources.is_empty(), "distcp needs a source");
    let target = places.at(&args.output)?;
    let (url, there, is_single) = (target.url(), target.entry()?, sources.len() == 1);
    let is_directory = there.as_ref().map_or(!is_single, |there| there.is_dir);
    ensure!(is_directory || there.is_none() || is_single && !sources[0].is_dir, "{url} is a file, not a directory");
    let root = |source: Entry| -> Result<(Entry, String)> {
        let merges = source.is_dir && (options.update || options.overwrite);
        let to = if is_directory && !merges { join(&url, source.name()) } else { url.clone() };
        ensure!(!is_within(&to, &source.url), "cannot copy {} onto or into itself", source.url);
        let is_doomed = options.delete && (is_within(&source.url, &url) || target.holds(&places.at(&source.url)?)?);
        ensure!(!is_doomed, "-delete would remove the source, {}", source.url);
        Ok((source, to))
    };
    sources.into_iter().map(root).collect()
}

/// Everything at or below the roots, by its target.
fn walk(mut left: Vec<(Entry, String)>, places: &mut Places) -> Result<BTreeMap<String, Entry>> {
    let mut copies = BTreeMap::<String, Entry>::new();
    while let Some((from, to)) = left.pop() {
        if from.is_dir {
            let children = places.at(&from.url)?.children()?.into_iter();
            left.extend(children.map(|child| (join(&to, child.name()), child)).map(|(to, child)| (child, to)));
        }
        match copies.get(&to) {
            Some(other) if other.is_dir && from.is_dir || other.url == from.url => {}
            Some(other) => bail!("{} and {} would both be copied to {to}", other.url, from.url),
            None => drop(copies.insert(to, from)),
        }
        ensure!(
            copies.len() + left.len() <= MAX_PATHS,
            "one run copies at most {MAX_PATHS} paths; copy parts of the tree"
        );
    }
    Ok(copies)
}

/// The removal of what lies below the target and is the copy of nothing.
fn strays(target: &str, copies: &BTreeMap<String, Entry>, places: &mut Places) -> Result<Vec<Step>> {
    let mut directories: Vec<Entry> = places.at(target)?.entry()?.into_iter().filter(|top| top.is_dir).collect();
    let mut steps = Vec::new();
    while let Some(directory) = directories.pop() {
        for child in places.at(&directory.url)?.children()? {
            match copies.contains_key(&child.url) {
                true => directories.extend(child.is_dir.then_some(child)),
                false => steps.push(Step::Remove { to: child.url }),
            }
        }
    }
    Ok(steps)
}
