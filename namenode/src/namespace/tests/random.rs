//! Every kind of command at random, sensible or not, under all the checks of the rig.

use std::collections::BTreeSet;

use dfs_protocol::InodeId;
use fastrand::Rng;

use super::rig::{Rig, load};
use super::script::caller;

/// `{path}` and the like are filled in by `line`.
const TEMPLATES: [&str; 33] = [
    "mkdirs {path} mode={mode} unmasked={mode}",
    "mkdirs {path} mode=777",
    "create {path} mode=666 client={client} {flag}",
    "put {path} len={len} mode={mode} replication={digit} {flag}",
    "put {path} len={len} mode=666",
    "add {file} len={len} nodes={digit}{digit}",
    "add {file} block={digit}",
    "complete {file} len={len} client={client}",
    "abandon {file}",
    "fsync {file} len={len}",
    "newstamp {file}",
    "pipeline {file} stamp={stamp} len={len} nodes={digit}",
    "append {file} client={client} {flag}",
    "truncate {file} {len}",
    "concat {file} {file}",
    "rename {file} {path}",
    "rename2 {path} {path} {flag}",
    "delete {path} {flag}",
    "recover {file} client={client}",
    "recovered {file} stamp={stamp} len={len}",
    "recovered {file} stamp={stamp}",
    "chmod {path} {mode}",
    "chown {path} owner={user} group=staff",
    "touch {path} modified={len}",
    "setrep {file} replication={digit}",
    "addacl {path} {scope}user:{user}:r-x",
    "dropacl {path} {scope}user:{user}",
    "setx {file} user.{digit} value=x times={len}0",
    "dropx {file} user.{digit}",
    "touch {file} accessed=0",
    "tidy {file} previously=0",
    "lead",
    "retire nodes={digit}",
];

/// Few enough that commands often collide.
pub fn path(random: &mut Rng) -> String {
    (0..random.choice([1, 1, 2, 2, 3]).unwrap()).map(|_| random.choice(["/a", "/b", "/ab"]).unwrap()).collect()
}

fn line(random: &mut Rng, rig: &Rig) -> String {
    let files = rig.ns.tree.slots().filter(|&slot| !rig.ns.tree[slot].is_directory());
    let mut files = Vec::from_iter(files.map(|slot| rig.ns.tree.path(slot)));
    files.extend(rig.ns.open_files_after(InodeId(0)).filter_map(|file| rig.ns.path_of(file.id)));
    let template = format!("{{user}}: {} call={{call}} time={{time}}", random.choice(TEMPLATES).unwrap());
    let pick = |random: &mut Rng, choices: &str| random.choice(Vec::from_iter(choices.split(' '))).unwrap().to_owned();
    let fill = |(index, part): (usize, &str)| match part {
        _ if index % 2 == 0 => part.to_owned(),
        "path" if random.u8(..20) == 0 => pick(random, "/ a /a//b/ /a/.. /.reserved /.reserved/.inodes/16387/a"),
        "path" => path(random),
        "file" => random.choice(&files).cloned().unwrap_or_else(|| path(random)),
        "user" => pick(random, "root root root alice carol"),
        "client" => pick(random, "c1 c1 c1 c2"),
        "mode" => pick(random, "777 1777 755 700"),
        "flag" => pick(random, "overwrite overwrite recursive recursive flat newblock trash"),
        "scope" => pick(random, " default:"),
        "len" => pick(random, "0 30 30 100 100 250 900"),
        "digit" => random.u8(1..4).to_string(),
        "stamp" => (rig.ns.ids.next_stamp - random.u64(..2)).to_string(),
        "call" => random.u32(..500).to_string(),
        "time" => (rig.time + random.u64(..30_000)).to_string(),
        _ => panic!("{part} is no placeholder"),
    };
    template.split(['{', '}']).enumerate().map(fill).collect()
}

/// Prints the script so far if a check fails.
struct Transcript(u64, Vec<String>);

impl Drop for Transcript {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}:\n> {}", self.0, self.1.join("\n> "));
        }
    }
}

/// Returns the verbs that changed something.
fn play(seed: u64, rig: &mut Rig) -> BTreeSet<String> {
    let (mut random, mut transcript) = (Rng::with_seed(seed), Transcript(seed, Vec::new()));
    let mut effective = BTreeSet::new();
    rig.must("chmod / 777");
    for _ in 0..250 {
        let line = transcript.1.push_mut(line(&mut random, rig));
        if rig.try_change(line).is_ok() && rig.changes.rows.weight() > 0 {
            effective.extend(line.split(' ').nth(1).map(str::to_owned));
        }
    }
    effective
}

/// `NAMESPACE_SEEDS=N` tries more.
#[test]
fn rows_replays_and_block_events_agree_with_memory_after_any_command() {
    let seeds = std::env::var("NAMESPACE_SEEDS").map_or(20, |seeds| seeds.parse().unwrap());
    let effective: BTreeSet<_> = (0..seeds).flat_map(|seed| play(seed, &mut Rig::checked())).collect();
    let verbs = TEMPLATES.map(|template| template.split(' ').next().unwrap());
    assert_eq!(Vec::from_iter(verbs.into_iter().filter(|verb| !effective.contains(*verb))), [""; 0]);
}

#[test]
fn damaged_rows_are_refused_or_load_as_a_tree_that_can_be_walked() {
    let mut refused = 0;
    for seed in 0..10 {
        let (mut rig, mut random) = (Rig::unchecked(), Rng::with_seed(seed));
        play(seed, &mut rig);
        for _ in 0..200 {
            let mut rows = rig.rows.clone();
            let key = random.choice(rows.keys()).unwrap().clone();
            let mut row = <[_; 2]>::from(rows.remove_entry(&key).unwrap());
            if let Some(part) = row.get_mut(random.usize(..3)) {
                *random.choice(part.iter_mut()).unwrap() ^= 1 << random.u8(..8);
                rows.extend([<(_, _)>::from(row)]);
            }
            let Ok(ns) = load(&rows) else {
                refused += 1;
                continue;
            };
            let mut walk = ns.walk(&caller("root"), "/").unwrap();
            let ended = ns.resume(&mut walk, |entry| {
                assert!(entry.blocks().iter().all(|block| ns.block(block.id).unwrap().file == entry.id()));
            });
            assert_eq!(ended, Ok(true), "seed {seed}");
        }
    }
    assert!(refused > 500, "{refused}");
}
