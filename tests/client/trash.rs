//! The trash, from the move to the expiry.

use super::{connect, small_blocks};
use crate::harness::{Cluster, wait_until};

#[test]
fn the_trash_is_off_by_default_and_keeps_everything_that_it_is_given() {
    let cluster = small_blocks(1);
    let fs = connect(&cluster, &[]);
    fs.write("/d", b"a file").unwrap();
    assert_eq!(fs.move_to_trash("/d"), Ok(None));

    let fs = connect(&cluster, &[("fs.trash.interval", "60")]);
    let first = fs.move_to_trash("/d").unwrap().unwrap();
    assert_eq!(first, format!("{}/Current/d", fs.trash_root()));
    // Its name is taken, and then its parent's is, by a file.
    let later = ["/d", "/d/f"].map(|path| {
        fs.write(path, path.as_bytes()).unwrap();
        fs.move_to_trash(path).unwrap().unwrap()
    });
    assert_eq!([&first, &later[0], &later[1]].map(|path| fs.read(path).unwrap()), [&b"a file"[..], b"/d", b"/d/f"]);
    assert_eq!(fs.move_to_trash(&first), Ok(None));
    assert!(fs.move_to_trash("/user").unwrap_err().message().contains("contains the trash"));

    let trash = fs.with_working_directory(&fs.trash_root());
    trash.mkdirs("200101000000/expired").unwrap();
    trash.mkdirs("notes").unwrap();
    fs.expunge_trash(false).unwrap();
    assert!(!trash.exists("200101000000").unwrap() && !trash.exists("Current").unwrap());
    assert_eq!(trash.content_summary(".").unwrap().files, 3);
    fs.expunge_trash(true).unwrap();
    assert_eq!(trash.list(".").unwrap().iter().map(|entry| entry.name()).collect::<Vec<_>>(), ["notes"]);
}

#[test]
fn the_namenode_expires_every_users_trash() {
    let cluster = Cluster::with(0, &["fs.trash.interval=1s"]);
    let fs = connect(&cluster, &[("fs.trash.interval", "1")]);
    fs.mkdirs("/user/alice/junk").unwrap();
    fs.set_owner("/user/alice", Some("alice"), None).unwrap();
    assert!(fs.as_user("alice").move_to_trash("junk").unwrap().is_some());
    assert_eq!(fs.trash_roots(true).unwrap().len(), 1);
    wait_until("the trash to expire", || fs.list("/user/alice/.Trash").unwrap().is_empty());
}
