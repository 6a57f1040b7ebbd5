//! What a namenode still knows after `kill -9`.

use std::io::Write;

use dfs_client::{AclEntry, XAttrMode};
use dfs_protocol::proto::{DeleteRequest, RenameRequest};
use dfs_protocol::rpc::{NAMENODE_PROTOCOL, RpcClient};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::*;
use crate::harness::{random_bytes, wait_until};

/// Every status, ACL and extended attribute at or below `path`.
fn describe(fs: &FileSystem, path: &str) -> Vec<String> {
    let status = fs.status(path).unwrap();
    let own = format!("{:?}", (&status, fs.acl_status(path).unwrap(), fs.xattrs(path, &[]).unwrap()));
    let children = if status.is_dir { fs.list(path).unwrap() } else { Vec::new() };
    [own].into_iter().chain(children.iter().flat_map(|child| describe(fs, &child.path))).collect()
}

#[test]
fn every_kind_of_change_survives_a_kill_and_a_clean_stop() {
    let mut cluster = Cluster::with(2, &[]);
    let (fs, bytes) = (connect(&cluster), random_bytes(3, 3 * BLOCK));
    fs.mkdirs("/d/gone/deep").unwrap();
    fs.modify_acl_entries("/d", &AclEntry::parse_spec("user:bob:r-x,default:user:bob:rw-", true).unwrap()).unwrap();
    fs.write("/d/a", &bytes).unwrap();
    fs.write("/d/b", &bytes[1000..BLOCK + 1500]).unwrap();
    fs.truncate("/d/a", 1000).unwrap();
    wait_until("the truncate", || fs.is_file_closed("/d/a").unwrap());
    fs.concat("/d/a", &["/d/b"]).unwrap();
    let mut file = fs.append("/d/a").unwrap();
    file.write_all(&bytes[BLOCK + 1500..]).unwrap();
    file.close().unwrap();
    fs.rename("/d/a", "/d/整个").unwrap();
    fs.set_xattr("/d/整个", "user.large", &random_bytes(4, 16_000), XAttrMode::default()).unwrap();
    fs.set_replication("/d/整个", 2).unwrap();
    fs.set_owner("/d", Some("alice"), Some("staff")).unwrap();
    fs.set_permission("/d", 0o1750).unwrap();
    fs.delete("/d/gone", true).unwrap();
    fs.set_times("/d", Some(5), Some(6)).unwrap();

    let before = describe(&fs, "/");
    cluster.namenode.restart();
    assert_eq!(describe(&connect(&cluster), "/"), before);
    assert!(cluster.namenode.stop().success());
    cluster.namenode.start();
    assert_eq!(describe(&connect(&cluster), "/"), before);
    assert_eq!(connect(&cluster).read("/d/整个").unwrap(), bytes);
}

#[test]
fn a_writer_goes_on_across_a_restart() {
    let mut cluster = Cluster::with(2, &[]);
    let (fs, bytes) = (connect(&cluster), random_bytes(5, 3 * BLOCK));
    let mut file = fs.create("/f", &CreateOptions::default()).unwrap();
    file.write_all(&bytes[..BLOCK + 10]).unwrap();
    file.hflush().unwrap();
    cluster.namenode.restart();
    file.write_all(&bytes[BLOCK + 10..]).unwrap();
    file.close().unwrap();
    assert_eq!(fs.read("/f").unwrap(), bytes);
}

#[test]
fn a_call_that_is_sent_again_after_a_restart_takes_effect_once() {
    let mut cluster = Cluster::with(0, &[]);
    let first = RpcClient::new(&cluster.namenode.address, NAMENODE_PROTOCOL, Credentials::from_env());
    let ids = [(); 3].map(|()| first.next_id());
    let send = |retry| {
        let client = first.sibling(first.address());
        block_on(async {
            (
                client.call_as(ids[0], retry, &create_request("/new")).await.unwrap(),
                client.call_as(ids[1], retry, &RenameRequest { src: "/a".into(), dst: "/b".into() }).await.unwrap(),
                client.call_as(ids[2], retry, &DeleteRequest { src: "/c".into(), recursive: true }).await.unwrap(),
            )
        })
    };
    let make_sources = |fs: FileSystem| ["/a", "/c"].map(|path| fs.mkdirs(path).unwrap());
    make_sources(connect(&cluster));
    let answers = send(0);
    assert!(answers.1.result && answers.2.result);
    make_sources(connect(&cluster));

    let before = describe(&connect(&cluster), "/");
    cluster.namenode.restart();
    assert_eq!(send(1), answers);
    assert_eq!(describe(&connect(&cluster), "/"), before);
}

#[test]
fn a_directory_too_large_for_one_step_is_listed_summed_and_deleted_by_its_owner() {
    const ENTRIES: usize = 4500;
    let mut cluster = Cluster::with(0, &[]);
    let root = connect(&cluster);
    root.set_permission("/", 0o777).unwrap();
    let alice = root.as_user("alice");
    let making = stream::iter(0..ENTRIES).map(async |n| alice.as_async().mkdirs(&format!("/big/{n}")).await);
    block_on(making.buffer_unordered(200).try_collect::<()>()).unwrap();
    assert_eq!(alice.list("/big").unwrap().len(), ENTRIES);
    assert_eq!(alice.content_summary("/big").unwrap().directories, 1 + ENTRIES as u64);

    root.mkdirs("/big/last/roots").unwrap();
    assert_refused(alice.delete("/big", true), ErrorKind::AccessControl, "access=ALL, inode=\"/big/last\"");
    root.delete("/big/last", true).unwrap();
    assert!(alice.delete("/big", true).unwrap());
    cluster.namenode.restart();
    assert_eq!(connect(&cluster).list("/").unwrap(), []);
}

#[test]
fn a_read_sets_a_stale_access_time() {
    let cluster = Cluster::with(0, &[]);
    let fs = connect(&cluster);
    fs.write("/f", b"").unwrap();
    fs.set_times("/f", None, Some(1)).unwrap();
    fs.read("/f").unwrap();
    assert!(fs.status("/f").unwrap().accessed > 1);
    fs.set_times("/f", None, Some(2)).unwrap();
    assert_eq!(fs.status("/f").unwrap().accessed, 2);
}
