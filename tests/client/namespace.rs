//! Every call that reads or changes the namespace.

use dfs_client::ErrorKind::*;
use dfs_client::{Access, AclEntry, CreateOptions, FileStatus, XAttrMode};
use futures_util::future::try_join_all;

use super::{BLOCK, connect, refused, small_blocks};

fn paths(entries: Vec<FileStatus>) -> Vec<String> {
    entries.into_iter().map(|entry| entry.path).collect()
}

#[test]
fn directories_and_files_are_made_moved_and_removed() {
    let cluster = small_blocks(1);
    let fs = connect(&cluster, &[("fs.permissions.umask-mode", "027")]);
    assert_eq!(refused(fs.mkdir("/a/b")), NotFound);
    fs.mkdirs("/a/b").unwrap();
    fs.mkdirs_with("/a/open", 0o1777).unwrap();
    fs.write("/a/b/f", b"one").unwrap();
    fs.write("/a/g", b"two").unwrap();
    let modes = ["/a/b", "/a/open", "/a/g"].map(|path| fs.status(path).unwrap().permission);
    assert_eq!(modes, [0o750, 0o1777, 0o640]);
    assert_eq!(paths(fs.list("/a").unwrap()), ["/a/b", "/a/g", "/a/open"]);
    assert_eq!(paths(fs.list("/a/g").unwrap()), ["/a/g"]);
    assert_eq!(paths(fs.glob("/a/{b,open}/*").unwrap()), ["/a/b/f"]);
    assert_eq!(fs.with_working_directory("/a/b").read("../g").unwrap(), b"two");
    assert_eq!(fs.read(&format!("{}/a/g", cluster.url())).unwrap(), b"two");

    assert_eq!(
        (refused(fs.status("/x")), refused(fs.list("/x")), refused(fs.open("/a"))),
        (NotFound, NotFound, NotFound)
    );
    assert_eq!(fs.try_status("/a/g/below"), Ok(None));
    assert_eq!(refused(fs.mkdirs("/a/g/below")), ParentNotDirectory);
    assert_eq!(refused(fs.create("/a/g", &Default::default())), AlreadyExists);
    assert_eq!(refused(fs.create("/x/f", &CreateOptions { require_parent: true, ..Default::default() })), NotFound);

    let id = fs.status("/a/b/f").unwrap().id;
    assert_eq!(refused(fs.rename("/a/b/f", "/a/g")), AlreadyExists);
    assert_eq!(fs.rename_classic("/a/b/f", "/a/g"), Ok(false));
    fs.rename_overwrite("/a/b/f", "/a/g").unwrap();
    assert_eq!(fs.rename_classic("/a/g", "/a/open"), Ok(true));
    assert_eq!(fs.status("/a/open/g").unwrap().id, id);

    let summary = fs.content_summary("/a").unwrap();
    assert_eq!((summary.files, summary.directories, summary.len, summary.quota), (1, 3, 3, None));
    assert_eq!(refused(fs.delete("/a", false)), DirectoryNotEmpty);
    assert_eq!([fs.delete("/a", true), fs.delete("/a", true)], [Ok(true), Ok(false)]);
    assert_eq!(fs.server_defaults().unwrap().block_size, BLOCK as u64);
    assert!(fs.capacity().is_ok_and(|space| space.total >= space.remaining && space.remaining > 0));
}

#[test]
fn a_listing_of_several_pages_is_whole_and_sorted() {
    let cluster = small_blocks(0);
    let fs = connect(&cluster, &[]);
    let expected: Vec<_> = (0..2100).map(|n| format!("/d/{n:04}")).collect();
    dfs_client::blocking::block_on(try_join_all(expected.iter().map(|path| fs.as_async().mkdirs(path)))).unwrap();
    assert_eq!(paths(fs.list_iter("/d").collect::<Result<_, _>>().unwrap()), expected);
    let page = fs.list_page("/d", "0099").unwrap();
    assert_eq!((page.entries[0].name(), page.entries.len() as u64 + page.remaining), ("0100", 2000));
}

#[test]
fn attributes_are_kept_and_bind_other_users() {
    let cluster = small_blocks(1);
    let fs = connect(&cluster, &[]);
    let (alice, bob) = (fs.as_user("alice"), fs.as_user("bob"));
    fs.write("/d/f", b"secret").unwrap();
    fs.set_owner("/d/f", Some("alice"), Some("staff")).unwrap();
    alice.set_permission("/d/f", 0o600).unwrap();
    alice.set_times("/d/f", Some(1000), None).unwrap();
    assert_eq!([alice.set_replication("/d/f", 2), fs.set_replication("/d", 2)], [Ok(true), Ok(false)]);
    let file = bob.status("/d/f").unwrap();
    assert_eq!((&*file.owner, &*file.group, file.modified, file.replication), ("alice", "staff", 1000, 2));
    assert!(file.accessed > 1000);
    assert!(bob.read("/d/f").unwrap_err().message().starts_with("Permission denied: user=bob, access=READ"));

    let acl = |spec| AclEntry::parse_spec(spec, true).unwrap();
    alice.modify_acl_entries("/d/f", &acl("user:bob:r--")).unwrap();
    assert!(bob.read("/d/f").unwrap() == b"secret" && bob.status("/d/f").unwrap().has_acl);
    assert_eq!(refused(bob.check_access("/d/f", Access::WRITE)), AccessControl);
    alice.remove_acl_entries("/d/f", &acl("user:bob:r--")).unwrap();
    assert_eq!(refused(bob.check_access("/d/f", Access::READ)), AccessControl);
    fs.set_acl("/d", &acl("user::rwx,user:bob:rwx,group::r-x,other::r-x,default:user:carol:r--")).unwrap();
    bob.write("/d/inherits", b"").unwrap();
    assert!(fs.acl_status("/d/inherits").unwrap().entries.contains(&acl("user:carol:r--")[0]));
    fs.remove_default_acl("/d").unwrap();
    assert_eq!(fs.acl_status("/d").unwrap().entries, acl("user:bob:rwx,group::r-x"));
    fs.remove_acl("/d").unwrap();
    assert_eq!(refused(bob.write("/d/other", b"")), AccessControl);

    alice.set_xattr("/d/f", "user.a", b"1", XAttrMode::Create).unwrap();
    assert!(alice.set_xattr("/d/f", "user.a", b"2", XAttrMode::Create).is_err());
    assert!(alice.set_xattr("/d/f", "user.b", b"2", XAttrMode::Replace).is_err());
    alice.set_xattr("/d/f", "user.b", b"\xff", XAttrMode::Either).unwrap();
    assert_eq!(alice.list_xattrs("/d/f").unwrap(), ["user.b", "user.a"]);
    assert_eq!(alice.xattr("/d/f", "user.a").unwrap(), b"1");
    alice.remove_xattr("/d/f", "user.a").unwrap();
    assert_eq!(alice.xattrs("/d/f", &[]).unwrap(), [("user.b".to_owned(), vec![0xff])]);
}
