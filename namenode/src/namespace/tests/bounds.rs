//! The limits, and the bound on the work of one command or one step.

use dfs_protocol::{BlockId, ErrorKind, InodeId, Result};

use super::rig::Rig;
use super::script::{BLOCK_SIZE, caller};
use crate::namespace::limits::*;
use crate::namespace::{Listing, Reply, Summary};

/// Enough for several steps of every kind.
const MANY: usize = WALK_STEP + 500;

/// `/big` is alice's, with `MANY` files of one block.
fn crowded() -> Rig {
    let mut rig = Rig::unchecked();
    rig.must("chmod / 777");
    for n in 0..MANY {
        rig.must(&format!("alice: put /big/{:05} len=1", n * 7 % MANY));
    }
    rig
}

#[track_caller]
fn assert_refused(rig: &mut Rig, line: &str, kind: ErrorKind, words: &str) {
    let error = rig.try_change(line).unwrap_err();
    assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
}

#[test]
fn a_large_directory_is_listed_and_summed_in_steps_while_it_changes() {
    let (mut rig, root) = (crowded(), caller("root"));
    let mut names = vec![String::new()];
    while names.len() <= MANY {
        let listing = rig.ns.list(&root, "/big", names.last().unwrap().as_bytes(), false).unwrap();
        let Some(Listing::Directory { page, remaining }) = listing else { panic!("/big is a directory") };
        assert_eq!(page.len(), PAGE.min(MANY + 1 - names.len()));
        names.extend(page.iter().map(|entry| entry.name().to_owned()));
        assert_eq!(remaining, MANY + 1 - names.len());
        rig.must(&format!("mkdirs /big/-before-{remaining}"));
    }
    assert!(names[1..].iter().cloned().eq((0..MANY).map(|n| format!("{n:05}"))));

    let (mut walk, mut summary) = (rig.ns.walk(&root, "/big").unwrap(), Summary::default());
    assert!(!rig.ns.resume(&mut walk, |entry| summary.add(entry)).unwrap());
    rig.must("delete /big/00000");
    rig.must("rename /big /moved");
    assert!(rig.ns.resume(&mut walk, |entry| summary.add(entry)).unwrap());
    assert_eq!((summary.files, summary.space), (MANY as u64, 3 * MANY as u64));
}

#[test]
fn a_large_directory_goes_at_once_and_is_reclaimed_in_steps_across_restarts() {
    let mut rig = crowded();
    rig.must("create /big/-open");
    assert_eq!(rig.must("delete /big recursive"), Reply::Flag(true));
    assert_eq!(rig.must("delete /big recursive"), Reply::Flag(false));
    assert_refused(&mut rig, &format!("add /big/-open file={}", 16387 + MANY), ErrorKind::NotFound, "does not exist");
    let mut steps = 1;
    while rig.ns.has_deleted() {
        assert!(rig.changes.rows.iter().len() <= RECLAIM_STEP + 2);
        if steps == 3 {
            rig.ns = rig.verify();
        }
        rig.must("tidy");
        steps += 1;
    }
    assert_eq!((steps, rig.ns.inode_count(), rig.ns.block_count()), ((2 * MANY).div_ceil(RECLAIM_STEP), 1, 0));
    assert_eq!(rig.rows.len(), 2, "only the counters and the root are left");
}

#[test]
fn the_right_to_delete_a_large_directory_is_checked_by_a_survey() {
    let mut rig = crowded();
    let survey = |rig: &Rig| -> Result<InodeId> {
        let mut walk = rig.ns.survey(&caller("alice"), "/big")?;
        while !rig.ns.resume(&mut walk, |_| {})? {}
        Ok(walk.top())
    };
    rig.must("bob: mkdirs /locked/inner");
    rig.must("rename /locked /big");
    assert_eq!(rig.must("alice: delete /big recursive call=1"), Reply::NeedsSurvey);
    assert_eq!(rig.must("alice: rename2 /big /trash trash"), Reply::NeedsSurvey);
    assert!(survey(&rig).unwrap_err().message().contains("access=ALL, inode=\"/big/locked\""));

    rig.must("delete /big/locked/inner");
    let top = survey(&rig).unwrap();
    assert_eq!(rig.must(&format!("alice: delete /big recursive call=1 surveyed={}", top.0 + 1)), Reply::NeedsSurvey);
    assert_eq!(rig.must(&format!("alice: delete /big recursive call=1 surveyed={top}")), Reply::Flag(true));
}

#[test]
fn paths_and_names_are_taken_up_to_their_limits() {
    let mut rig = Rig::unchecked();
    let (name, deep) = ("n".repeat(NAME_BYTES), "/d".repeat(PATH_DEPTH));
    let long = format!("/{}", "长".repeat(79)).repeat(PATH_LENGTH / 80);
    for verb in ["put", "mkdirs"] {
        for (path, past, kind, words) in [
            (&format!("/{name}"), "n", ErrorKind::NameTooLong, "limit=255 length=256"),
            (&deep, "/d", ErrorKind::Io, "Pathname too long.  Limit 8000 characters, 1000 levels."),
            (&long, "x", ErrorKind::Io, "Pathname too long"),
        ] {
            assert_refused(&mut rig, &format!("{verb} {path}{past}"), kind, words);
            rig.must(&format!("{verb} {path}"));
            rig.must(&format!("delete {path}"));
        }
    }
    let deepest = rig.run(&format!("stat {} long", &deep[2..]));
    let id = deepest.split("id=").nth(1).unwrap().split(' ').next().unwrap();
    assert_refused(&mut rig, &format!("mkdirs /.reserved/.inodes/{id}/d/d"), ErrorKind::Io, "1000 levels");
    assert_refused(&mut rig, &format!("rename2 /d /{name}n"), ErrorKind::NameTooLong, "limit=255");
    assert_refused(&mut rig, &format!("delete {}", "/d".repeat(PATH_BYTES)), ErrorKind::InvalidPath, "limit is 32768");
    rig.verify();
}

#[test]
fn the_largest_inode_fits_its_rows() {
    let mut rig = Rig::checked();
    let (path, who) = (format!("/{}", "n".repeat(NAME_BYTES)), "u".repeat(PRINCIPAL_BYTES - 2));
    rig.must(&format!("mkdirs {path}"));
    rig.must(&format!("chown {path} owner={who}xx group={who}xx"));
    assert_refused(&mut rig, &format!("chown {path} owner={who}xxx"), ErrorKind::IllegalArgument, "limit is 512");
    for scope in ["", "default:"] {
        let spec = Vec::from_iter((4..ACL_ENTRIES).map(|n| format!("{scope}user:{who}{n:02}:rwx"))).join(",");
        rig.must(&format!("addacl {path} {spec}"));
        assert_refused(&mut rig, &format!("addacl {path} {scope}user:more:r--"), ErrorKind::Acl, "maximum of 32");
    }
    let set = |n: usize, bytes: usize| format!("setx {path} user.{n:02} value=x times={}", bytes - 2);
    assert_refused(&mut rig, &set(0, XATTR_BYTES + 1), ErrorKind::IllegalArgument, "total size is 16385");

    let mut full = Rig::unchecked();
    full.must(&format!("mkdirs {path}"));
    (0..XATTRS_PER_INODE).for_each(|n| drop(full.must(&set(n, XATTR_BYTES))));
    assert_refused(&mut full, &set(XATTRS_PER_INODE, 3), ErrorKind::Io, "would exceed limit of 32");
    full.verify();
    full.must(&format!("delete {path}"));
    assert_eq!(full.rows.len(), 2);
}

#[test]
fn a_file_takes_blocks_up_to_its_limit() {
    let mut rig = Rig::unchecked();
    rig.must(&format!("put /a len={}", BLOCK_SIZE));
    let (file, block) = (rig.ns.tree.slots().last().unwrap(), rig.ns.blocks_after(None).next().unwrap().block);
    // Writing them one by one would take a debug build a minute.
    (1..BLOCKS_PER_FILE).for_each(|_| rig.ns.tree[file].push_block(block));
    rig.must("put /b len=1");
    assert_refused(&mut rig, "concat /a /b", ErrorKind::Io, "100001 > 100000");
    rig.must("append /a");
    assert_refused(&mut rig, "add /a", ErrorKind::Io, "Write it with a larger dfs.blocksize");
}

#[test]
fn ids_rise_past_those_of_a_lost_history() {
    let mut rig = Rig::checked();
    rig.must("put /kept len=1");
    let backup = rig.rows.clone();
    rig.must("put /lost len=250");
    let lost = rig.ns.blocks_after(None).last().unwrap().block;

    let mut restored = Rig::default();
    restored.ns = super::rig::load(&backup).unwrap();
    restored.must("lead time=10");
    restored.must("create /new");
    let Reply::Block(new) = restored.must("add /new") else { panic!("add gives a block") };
    assert!(new.block.id > lost.id && new.block.stamp > lost.stamp);
    assert_eq!([BlockId(1), lost.id, new.block.id].map(|id| restored.ns.issued(id)), [true, false, true]);
}
