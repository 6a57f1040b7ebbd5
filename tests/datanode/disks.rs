//! Flipped bits, lost directories and full nodes.

use super::*;

/// Flips a bit at `offset` of the data in a node's one replica.
fn flip(dir: &Path, offset: u64) {
    replicas(dir)[0].flip(offset, 4).unwrap();
}

#[test]
fn a_reader_gets_the_right_bytes_past_a_flipped_bit_and_the_node_learns_of_it() {
    let (mut cluster, data) = (Cluster::with(2, &[]), random_bytes(1, 300_000));
    let fs = connect(&cluster, &[]);
    fs.write("/f", &data).unwrap();
    let first = cluster.datanode_at(&holders(&fs, "/f")[0]);
    flip(&first.dir, 200_000);
    wait_until("a reader to meet the damage", || {
        assert!(fs.read("/f").unwrap() == data);
        first.log().contains("is damaged")
    });
}

#[test]
fn the_scrub_finds_rot_and_the_last_copy_is_kept_but_not_trusted() {
    let cluster = Cluster::with(1, &["dfs.datanode.scan.period.hours=100ms"]);
    let (fs, dir) = (connect(&cluster, &[]), &cluster.datanodes[0].dir);
    fs.write("/f", &random_bytes(2, 5000)).unwrap();
    flip(dir, 4999);
    wait_until("the namenode to hear of it", || fs.block_locations("/f", 0, 1).unwrap()[0].corrupt);
    assert!(fs.read("/f").is_err() && replicas(dir)[0].damaged);

    flip(dir, 4999);
    wait_until("the replica to pass again", || !fs.block_locations("/f", 0, 1).unwrap()[0].corrupt);
    assert!(fs.read("/f").unwrap() == random_bytes(2, 5000));
}

#[test]
fn a_node_goes_on_without_a_directory_that_fails() {
    let mut cluster = Cluster::with(0, &[]);
    let second = cluster.local().join("second");
    let first = cluster.add_datanode(&["--dir", second.to_str().unwrap()]).dir.clone();
    let (fs, paths) = (connect(&cluster, &[]), ["/a", "/b", "/c", "/d"]);
    paths.iter().for_each(|path| fs.write(path, path.as_bytes()).unwrap());
    assert_eq!((replicas(&first).len(), replicas(&second).len()), (2, 2));

    fs::remove_dir_all(&second).and_then(|()| fs::write(&second, "not a directory")).unwrap();
    fs.write("/e", b"e").and(fs.write("/f", b"f")).unwrap();
    let located = || Vec::from_iter(paths.into_iter().filter(|path| !holders(&fs, path).is_empty()));
    wait_until("the loss to be reported", || located().len() == 2);
    assert!(cluster.datanodes[0].log().contains("has failed and is no longer used"));

    cluster.datanodes[0].restart();
    assert!(located().iter().all(|path| fs.read(path).unwrap() == path.as_bytes()));
    assert_eq!((located().len(), fs.read("/f").unwrap()), (2, b"f".to_vec()));
}

#[test]
fn a_full_cluster_says_so_and_resumes_once_there_is_room() {
    let (cluster, data) = (Cluster::with(1, &["dfs.datanode.capacity=3m"]), random_bytes(3, 2 * BLOCK));
    let fs = connect(&cluster, &[]);
    fs.write("/first", &data).unwrap();
    let refusal = fs.write("/second", &data).unwrap_err();
    assert!(refusal.message().contains("no space left"), "{refusal}");
    assert!(fs.read("/first").unwrap() == data);

    fs.delete("/first", false).and(fs.delete("/second", false)).unwrap();
    wait_until("the room to be free", || fs.capacity().unwrap().used == 0);
    fs.write("/second", &data).unwrap();
    assert!(fs.read("/second").unwrap() == data);
}
