//! `distcp` between two clusters of dfs. `interop/test_distcp.py` copies to and from HDFS.

use rustix::process::Signal;

use super::*;
use crate::harness::random_bytes;

/// Every path below `dir`, with a file's content.
fn tree(cluster: &Cluster, dir: &str) -> BTreeMap<String, Option<Vec<u8>>> {
    let (jobs, mut found, mut left) = (client(cluster), BTreeMap::new(), vec![dir.to_owned()]);
    while let Some(next) = left.pop() {
        for entry in jobs.filesystem().list(&next).unwrap() {
            let content = entry.is_file().then(|| jobs.filesystem().read(&entry.path).unwrap());
            found.insert(entry.path[dir.len()..].to_owned(), content);
            left.extend(entry.is_dir.then_some(entry.path));
        }
    }
    found
}

#[test]
fn a_tree_is_copied_and_then_brought_up_to_date() {
    let (from, to) = (workers(1, 0, &[]), workers(1, 2, &[]));
    let (source, target) = (client(&from).filesystem().clone(), client(&to).filesystem().clone());
    for (seed, name) in (0..).zip(["a", "_hidden", "d/100% #?", "d/名字", "d/e/[x]*", "gone/f"]) {
        source.write(&format!("/tree/{name}"), &random_bytes(seed, 30_000 * seed as usize)).unwrap();
    }
    source.mkdirs("/tree/empty").unwrap();

    let ran = dfs(&to, &format!("distcp -m 3 {}/tree /copy", from.url())).ok();
    assert!(tree(&to, "/copy") == tree(&from, "/tree"));
    assert_eq!(["Files Copied", "Launched map tasks"].map(|name| counter(&ran, name)), [6, 3]);

    source.write("/tree/_hidden", &random_bytes(99, 30_000)).unwrap();
    source.delete("/tree/gone", true).unwrap();
    source.set_permission("/tree/d", 0o710).unwrap();
    source.set_owner("/tree/a", Some("ann"), Some("staff")).unwrap();
    let ran = dfs(&to, &format!("job run distcp -update -delete -p {}/tree /copy", from.url())).ok();

    assert!(tree(&to, "/copy") == tree(&from, "/tree"));
    assert_eq!(["Files Copied", "Files Skipped", "Paths Deleted"].map(|name| counter(&ran, name)), [1, 4, 1]);
    for name in ["a", "d", "d/e"] {
        let both = [source.status(&format!("/tree/{name}")), target.status(&format!("/copy/{name}"))];
        let [theirs, ours] = both.map(Result::unwrap).map(|it| (it.owner, it.group, it.permission, it.modified));
        assert_eq!(ours, theirs, "{name}");
    }

    dfs(&to, &format!("distcp /copy {}/back", from.url())).ok();
    assert!(tree(&from, "/back") == tree(&from, "/tree"));
    assert_nothing_is_left(&to);
}

#[test]
fn a_copy_that_would_lose_data_is_refused() {
    let cluster = workers(1, 2, &[]);
    let fs = client(&cluster).filesystem().clone();
    ["/d/a/f", "/d/b/f"].iter().for_each(|path| fs.write(path, path.as_bytes()).unwrap());
    let before = tree(&cluster, "/d");
    let refusals = [
        ("/d /d/a", "into itself"),
        ("/d/a/f /d/b/f /d/c", "would both be copied"),
        ("-update -delete /d/a /d", "would remove the source"),
        ("-delete /d/a /d/b", "-delete needs -update"),
        ("/d/a /d/b/f", "is a file"),
        ("/d/none /d/c", "does not exist"),
    ];
    for (line, cause) in refusals {
        dfs(&cluster, &format!("distcp {line}")).fails_with(cause);
    }
    let address: std::net::SocketAddrV4 = cluster.namenode.address.parse().unwrap();
    let alias = format!("hdfs://{}:{}", address.ip().to_bits(), address.port());
    dfs(&cluster, &format!("distcp -update -delete {alias}/d/a /d")).fails_with("would remove the source");
    let ran = dfs(&cluster, "distcp /d/a/f /d/b/f").ok();
    assert_eq!(counter(&ran, "Files Skipped"), 1);
    assert_eq!(tree(&cluster, "/d"), before);
}

#[test]
fn a_killed_copy_leaves_no_part_of_a_file() {
    let (from, to) = (workers(1, 0, &[]), workers(1, 2, &[]));
    from.put("/f", &random_bytes(1, 100_000));
    dfs(&to, "mkdir /copy").ok();
    from.datanodes[0].signal(Signal::STOP);
    let args = dfs_mrengine::JobArgs::new([format!("{}/f", from.url())], "/copy");
    let id = client(&to).submit_builtin("distcp", &args).unwrap().id;
    wait_until("the copy to start", || !names(&to, "/copy").is_empty());

    assert_eq!(client(&to).kill(id).unwrap().state, JobState::Killed);

    wait_until("the partial copy to go", || names(&to, "/copy").is_empty());
    assert_nothing_is_left(&to);
}
