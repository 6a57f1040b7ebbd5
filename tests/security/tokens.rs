//! A token's life, and the ways to show one.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use dfs_client::blocking::block_on;

use super::{Pass, THROUGH_A_PROXY, send, send_with};
use crate::harness::{Cluster, Run, Server, dfs, files_under};

#[test]
fn a_token_decides_who_calls_until_it_expires_or_is_revoked() {
    let mut cluster =
        Cluster::with(1, &["dfs.log.level=debug", "hadoop.user.group.static.mapping.overrides=alice=staff"]);
    cluster.dfs(&["mkdir", "/team"]).ok();
    cluster.dfs(&["chown", ":staff", "/team"]).ok();
    cluster.dfs(&["chmod", "770", "/team"]).ok();
    let (alice, bob) = (Pass::new(&cluster, "alice", &["--ttl", "1h"]), Pass::new(&cluster, "bob", &[]));
    assert_eq!(fs::metadata(&alice.file).unwrap().permissions().mode() & 0o777, 0o600);
    fs::write(cluster.local().join("notes"), "hello").unwrap();
    alice.dfs(&cluster, &["put", "notes", "/team"]).ok();
    assert_eq!(cluster.dfs(&["stat", "%u", "/team/notes"]).text(), "alice\n");
    bob.dfs(&cluster, &["cat", "/team/notes"]).fails_with("Permission denied: user=bob");
    alice.dfs(&cluster, &["token", "create", "root", "--out", "mine"]).fails_with("Superuser privilege");
    cluster.dfs(&["token", "create", "bob", "--out", "his", "--service", "hdfs://nn:8020"]).fails_with("HOST:PORT");
    let listed = alice.dfs(&cluster, &["token", "list"]).text();
    assert!(listed.contains(&alice.id()) && !listed.contains(&bob.id()), "{listed}");

    alice.expire(&cluster);
    cluster.dfs(&["token", "renew", alice.file.to_str().unwrap(), "--ttl", "2d"]).ok();
    bob.dfs(&cluster, &["token", "revoke", &bob.id()]).ok();
    for stop in [Server::kill as fn(&mut Server), |server| assert!(server.stop().success())] {
        stop(&mut cluster.namenode);
        cluster.namenode.start();
        assert_eq!(alice.dfs(&cluster, &["cat", "/team/notes"]).text(), "hello");
        bob.dfs(&cluster, &["ls", "/"]).fails_with("has been revoked");
    }

    let opened = send("GET", &cluster.http(&format!("/webhdfs/v1/team/notes?op=OPEN&delegation={}", alice.url)), &[]);
    assert_eq!(opened.text, "hello");
    cluster.namenode.stop();
    let secret = cluster.namenode.dir.join("secret");
    let secrets = [fs::read(&secret).unwrap(), alice.url.clone().into_bytes(), alice.token().password];
    for file in files_under(cluster.local().parent().unwrap()) {
        let bytes = fs::read(&file).unwrap_or_default();
        let holds = |secret: &Vec<u8>| bytes.windows(secret.len()).any(|window| window == secret);
        assert!(
            file == secret || file == alice.file || !secrets.iter().any(holds),
            "{} holds a secret",
            file.display()
        );
    }
}

#[test]
fn another_clusters_token_is_refused_if_shown_and_not_shown_unasked() {
    let (ours, theirs) = (Cluster::with(0, &[]), Cluster::with(0, &[]));
    Pass::new(&theirs, "alice", &[]).dfs(&ours, &["mkdir", "/as-the-os-user"]).ok();
    let shown = Pass::new(&theirs, "alice", &["--service", &ours.namenode.address]);
    shown.dfs(&ours, &["ls", "/"]).fails_with("was not issued by this cluster");
    fs::write(&shown.file, &shown.url).unwrap();
    assert!(!shown.dfs(&ours, &["ls", "/"]).fails_with("the token file").stderr.contains(&shown.url));
    ours.dfs(&["token", "create", "a\nb", "--out", "t"]).fails_with("control characters");
    ours.dfs(&["token", "create", "a", "--out", "missing/t"]).fails_with("cannot write missing/t");
    assert_eq!(ours.dfs(&["token", "list", "--json"]).text(), "[]\n");
}

#[test]
fn a_download_takes_its_token_from_a_form_but_not_from_another_site() {
    let cluster = Cluster::with(1, &[]);
    cluster.put("/file", b"text");
    let (alice, url) = (Pass::new(&cluster, "alice", &[]), cluster.http("/webhdfs/v1/file?op=OPEN"));
    let post = |form: &str, site: &str| {
        let request = dfs_protocol::http::client().post(&url).header("sec-fetch-site", site).body(form.to_owned());
        block_on(async { Ok::<_, dfs_protocol::Error>(dfs_protocol::http::send(request).await?.text().await?) })
    };
    let form = format!("token={}", alice.url);
    assert_eq!(post(&form, "same-origin").unwrap(), "text");
    cluster.dfs(&["chmod", "600", "/file"]).ok();
    for (form, site, cause) in [
        (&*form, "same-origin", "Permission denied: user=alice"),
        (&form, "cross-site", "from another site"),
        ("token=forged", "same-origin", "was not issued by this cluster"),
        ("", "same-origin", "token=TOKEN"),
    ] {
        assert!(post(form, site).unwrap_err().message().contains(cause), "{cause}");
    }
    assert_eq!(send_with("not-a-token", "GET", &url).status, 403);
}

#[test]
fn trust_believes_names_for_files_only() {
    let root = tempfile::tempdir().unwrap();
    let server = Server::new(&root.path().join("data"), &["cluster", "--datanodes", "1", "--auth", "trust"]);
    let superuser = dfs_protocol::os_user();
    let status = |method, target: &str| {
        send(method, &format!("http://{}{target}&user.name={superuser}", server.address), &[THROUGH_A_PROXY]).status
    };
    assert_eq!(status("PUT", "/webhdfs/v1/made?op=MKDIRS"), 200);
    assert_eq!(status("PUT", "/webhdfs/v1/.jobs/planted?op=MKDIRS"), 403);
    assert_eq!(status("PUT", "/webhdfs/v1/made?op=RENAME&destination=/x/../.jobs"), 403);
    assert_eq!([status("POST", "/api/v1/jobs?"), status("POST", "/api/v1/tokens?")], [403, 403]);
    let as_alice = |args: &[&str]| dfs(args).env("DFS_URL", &server.address).env("HADOOP_USER_NAME", "alice").run();
    assert_eq!(status("PUT", "/webhdfs/v1/?op=SETPERMISSION&permission=777"), 200);
    as_alice(&["mkdir", "/mine"]).ok();
    as_alice(&["mv", "/mine", "/.jobs"]).fails_with("reserved for the superuser");
}
