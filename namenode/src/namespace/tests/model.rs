//! The tree's shape under random changes, against a map from paths to lengths.

use std::collections::BTreeMap;

use super::random::path;
use super::rig::Rig;
use super::script::caller;
use crate::namespace::Reply;

/// A directory has no length. The root is the empty path.
struct Model(BTreeMap<String, Option<u64>>);

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn is_within(path: &str, top: &str) -> bool {
    path == top || path.starts_with(&format!("{top}/"))
}

/// Each change answers whether it is allowed, and changes nothing if not.
impl Model {
    fn is_directory(&self, path: &str) -> bool {
        self.0.get(path) == Some(&None)
    }

    fn length(&self, path: &str) -> Option<u64> {
        self.0.get(path).copied().flatten()
    }

    fn has_children(&self, path: &str) -> bool {
        self.0.keys().any(|other| parent(other) == path)
    }

    fn mkdirs(&mut self, path: &str) -> bool {
        match self.0.get(path) {
            Some(length) => length.is_none(),
            None => self.mkdirs(parent(path)) && self.0.insert(path.into(), None).is_none(),
        }
    }

    fn put(&mut self, path: &str, len: u64, overwrite: bool) -> bool {
        let allowed = self.0.get(path).is_none_or(|old| old.is_some() && overwrite) && self.mkdirs(parent(path));
        self.0.extend(allowed.then(|| (path.into(), Some(len))));
        allowed
    }

    fn delete(&mut self, path: &str, recursive: bool) -> bool {
        let allowed = self.0.contains_key(path) && (recursive || !self.has_children(path));
        self.0.retain(|other, _| !(allowed && is_within(other, path)));
        allowed
    }

    fn rename2(&mut self, from: &str, to: &str, overwrite: bool) -> bool {
        let replaceable = overwrite && self.is_directory(from) == self.is_directory(to) && !self.has_children(to);
        let has_room = self.is_directory(parent(to)) && (replaceable || !self.0.contains_key(to));
        let allowed = self.0.contains_key(from) && !is_within(to, from) && has_room;
        let moved = Vec::from_iter(self.0.extract_if(.., |path, _| allowed && is_within(path, from)));
        self.0.extend(moved.into_iter().map(|(path, length)| (path.replacen(from, to, 1), length)));
        allowed
    }

    fn rename(&mut self, from: &str, to: &str) -> bool {
        let to = if self.is_directory(to) { format!("{to}{}", &from[parent(from).len()..]) } else { to.into() };
        if from == to { self.0.contains_key(from) } else { self.rename2(from, &to, false) }
    }

    fn concat(&mut self, target: &str, source: &str) -> bool {
        let lengths = self.length(target).zip(self.length(source));
        let Some((first, second @ 1..)) = lengths.filter(|_| target != source && parent(target) == parent(source))
        else {
            return false;
        };
        self.put(target, first + second, true) && self.delete(source, false)
    }
}

#[test]
fn random_changes_leave_the_tree_that_a_map_of_paths_predicts() {
    let mut accepted = BTreeMap::<String, usize>::new();
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut rig, mut model) = (Rig::unchecked(), Model([(String::new(), None)].into()));
        for _ in 0..200 {
            let (a, b, len, force) = (path(&mut random), path(&mut random), random.u64(..350), random.bool());
            let (overwrite, recursive) = if force { ("overwrite", "recursive") } else { ("", "") };
            let (line, allowed) = match random.u8(..10) {
                0 => (format!("mkdirs {a}"), model.mkdirs(&a)),
                1..4 => (format!("put {a} len={len} {overwrite}"), model.put(&a, len, force)),
                4 => (format!("delete {a} {recursive}"), model.delete(&a, force)),
                5 | 6 => (format!("rename2 {a} {b} {overwrite}"), model.rename2(&a, &b, force)),
                7 => (format!("rename {a} {b}"), model.rename(&a, &b)),
                _ => {
                    let sibling = format!("{}{}", parent(&a), &b[parent(&b).len()..]);
                    (format!("concat {a} {sibling}"), model.concat(&a, &sibling))
                }
            };
            let reply = rig.try_change(&line);
            assert_eq!(matches!(reply, Ok(Reply::Done | Reply::Flag(true))), allowed, "seed {seed}: {line}: {reply:?}");
            *accepted.entry(line.split(' ').next().unwrap().into()).or_default() += usize::from(allowed);

            let (mut walk, mut found) = (rig.ns.walk(&caller("root"), "/").unwrap(), BTreeMap::new());
            let ended = rig.ns.resume(&mut walk, |entry| {
                found
                    .insert(entry.path().trim_end_matches('/').into(), (!entry.is_directory()).then(|| entry.length()));
            });
            assert_eq!((ended, &found), (Ok(true), &model.0), "seed {seed}: {line}");
            assert_eq!(rig.ns.inode_count(), model.0.len(), "seed {seed}: {line}");
        }
        rig.verify();
    }
    assert!(accepted.values().all(|&count| count >= 10), "{accepted:?}");
}
