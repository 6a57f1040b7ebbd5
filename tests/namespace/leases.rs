//! Files whose writers have gone.

use std::io::Write;

use dfs_protocol::ErrorKind;
use dfs_protocol::proto::RenewLeaseRequest;

use super::*;
use crate::harness::{random_bytes, wait_for, wait_until};

#[test]
fn a_silent_writers_file_closes_by_itself_and_a_renewing_writers_does_not() {
    let cluster = Cluster::with(2, &["dfs.namenode.lease-hard-limit-sec=2"]);
    let (fs, bytes) = (connect(&cluster), random_bytes(1, BLOCK + 700));
    call(&fs, &create_request("/renewed")).unwrap();
    let renewal = RenewLeaseRequest { client_name: "writer".into() };
    std::thread::scope(|scope| {
        let silent = scope.spawn(|| {
            abandon(&fs, "/silent", &bytes);
            wait_until("the lease to expire", || fs.is_file_closed("/silent").unwrap());
        });
        wait_until("the silent writer's end", || call(&fs, &renewal).is_ok() && silent.is_finished());
    });
    assert!(!fs.is_file_closed("/renewed").unwrap());
    assert_eq!(fs.status("/silent").unwrap().len, bytes.len() as u64);
    assert_eq!(fs.read("/silent").unwrap(), bytes);
}

#[test]
fn another_writer_takes_a_file_over_after_the_soft_limit() {
    let cluster = Cluster::with(2, &["dfs.namenode.lease-soft-limit-sec=300ms"]);
    let fs = connect(&cluster);
    abandon(&fs, "/log", b"first ");
    let mut file = wait_for("the soft limit", || fs.append("/log").ok());
    file.write_all(b"second").unwrap();
    file.close().unwrap();
    assert_eq!(fs.read("/log").unwrap(), b"first second");
}

#[test]
fn recovery_shuts_out_a_live_writer_and_keeps_what_it_flushed() {
    let cluster = Cluster::with(2, &[]);
    let fs = connect(&cluster);
    let mut file = fs.create("/log", &CreateOptions::default()).unwrap();
    file.write_all(b"flushed").unwrap();
    file.hflush().unwrap();
    assert_refused(fs.append("/log"), ErrorKind::AlreadyBeingCreated, "this file lease is currently owned by");
    assert_refused(fs.as_user("guest").recover_lease("/log"), ErrorKind::AccessControl, "access=WRITE");

    wait_until("recovery", || fs.recover_lease("/log").unwrap());
    // The writer may have learnt of it by now, or only when it sends.
    assert!(file.write_all(b" too late").is_err() || file.close().is_err());
    assert_eq!(fs.read("/log").unwrap(), b"flushed");
}

#[test]
fn recovery_waits_for_a_datanode_and_outlives_the_namenode() {
    let mut cluster = Cluster::with(1, &[]);
    let (fs, bytes) = (connect(&cluster), random_bytes(2, 900));
    abandon(&fs, "/log", &bytes);
    cluster.datanodes[0].kill();
    assert!(!fs.recover_lease("/log").unwrap());

    cluster.namenode.restart();
    cluster.datanodes[0].start();
    wait_until("recovery", || fs.is_file_closed("/log") == Ok(true));
    assert_eq!(fs.read("/log").unwrap(), bytes);
}
