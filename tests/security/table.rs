//! Every HTTP route, called by everyone who must not get in. A route that the binary serves and this lacks fails it.

use std::collections::BTreeSet;

use Access::*;
use dfs_protocol::os_user;

use super::{Pass, THROUGH_A_PROXY, send, send_with};
use crate::harness::{Cluster, Server};

/// Who may call a route.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Access {
    Anyone,
    /// Any caller that is known.
    User,
    /// The owner of the job or token in the path, and the superuser.
    Owner,
    Superuser,
    /// Whoever may run jobs.
    Jobs,
    /// Nodes, and for the shuffle the job's own tasks.
    Node,
}

type Row = (&'static str, &'static str, Access);

/// `*` is a route that takes every method.
const NAMENODE: &[Row] = &[
    ("*", "/webhdfs/v1", User),
    ("*", "/webhdfs/v1/", User),
    ("*", "/webhdfs/v1/{*path}", User),
    ("GET", "/", Anyone),
    ("GET", "/ui/{file}", Anyone),
    ("GET", "/healthz", Anyone),
    ("GET", "/metrics", User),
    ("GET", "/api/v1/openapi.json", Anyone),
    ("GET", "/api/v1/cluster", User),
    ("GET", "/api/v1/fsck", User),
    ("GET", "/api/v1/admin/report", Superuser),
    ("GET", "/api/v1/admin/datanodes", User),
    ("POST", "/api/v1/admin/datanodes", Superuser),
    ("POST", "/api/v1/admin/balance", Superuser),
    ("POST", "/api/v1/admin/backup", Superuser),
    ("POST", "/api/v1/admin/discard-newer", Superuser),
    ("GET", "/api/v1/tokens", User),
    ("POST", "/api/v1/tokens", Superuser),
    ("POST", "/api/v1/tokens/{id}/renew", Superuser),
    ("DELETE", "/api/v1/tokens/{id}", Owner),
    ("GET", "/api/v1/jobs", User),
    ("POST", "/api/v1/jobs", Jobs),
    ("GET", "/api/v1/jobs/{id}", Owner),
    ("GET", "/api/v1/jobs/{id}/attempts", Owner),
    ("GET", "/api/v1/jobs/{id}/timeline", Owner),
    ("GET", "/api/v1/jobs/{id}/logs", Owner),
    ("POST", "/api/v1/jobs/{id}/kill", Owner),
    ("PUT", "/api/v1/job-files/{sha256}", Jobs),
    ("POST", "/api/v1/job-files/{sha256}", Jobs),
    ("GET", "/api/v1/slots", Jobs),
    ("POST", "/internal/v1/datanodes/register", Node),
    ("POST", "/internal/v1/datanodes/heartbeat", Node),
    ("POST", "/internal/v1/datanodes/report", Node),
    ("GET", "/api/v1/admin/namenodes", User),
    ("POST", "/api/v1/admin/namenodes", Superuser),
    ("POST", "/internal/v1/group/greeting", Node),
    ("POST", "/internal/v1/group/image", Node),
    ("POST", "/internal/v1/group/message", Node),
    ("POST", "/internal/v1/group/secret", Node),
    ("POST", "/internal/v1/group/view", Node),
    ("POST", "/internal/workers/poll", Node),
    ("POST", "/internal/workers/news", Node),
];

const DATANODE: &[Row] = &[
    ("GET", "/healthz", Anyone),
    ("GET", "/metrics", Anyone),
    ("POST", "/internal/v1/replicas/fence", Node),
    ("POST", "/internal/v1/replicas/settle", Node),
    ("GET", "/internal/shuffle/{job}/{attempt}/{partition}", Node),
];

/// WebHDFS leaves the rest to the permissions of files.
const FILE_OPERATIONS: &[(&str, &str)] = &[
    ("GET", "OPEN"),
    ("GET", "GETFILESTATUS"),
    ("GET", "LISTSTATUS"),
    ("GET", "LISTSTATUS_BATCH"),
    ("GET", "GETCONTENTSUMMARY"),
    ("GET", "GETQUOTAUSAGE"),
    ("GET", "GETFILECHECKSUM"),
    ("GET", "GETFILEBLOCKLOCATIONS"),
    ("GET", "CHECKACCESS&fsaction=r--"),
    ("GET", "GETACLSTATUS"),
    ("GET", "GETXATTRS"),
    ("GET", "LISTXATTRS"),
    ("GET", "OPEN&doas=root"),
    ("GET", "OPEN&user.name=root"),
    ("PUT", "CREATE&overwrite=true&data=true"),
    ("PUT", "MKDIRS"),
    ("PUT", "RENAME&destination=/moved"),
    ("PUT", "SETREPLICATION&replication=1"),
    ("PUT", "SETOWNER&owner=mallory"),
    ("PUT", "SETPERMISSION&permission=777"),
    ("PUT", "SETTIMES&modificationtime=1"),
    ("PUT", "SETACL&aclspec=user::rwx,group::rwx,other::rwx"),
    ("PUT", "MODIFYACLENTRIES&aclspec=user:mallory:rwx"),
    ("PUT", "REMOVEACLENTRIES&aclspec=user:mallory"),
    ("PUT", "REMOVEDEFAULTACL"),
    ("PUT", "REMOVEACL"),
    ("PUT", "SETXATTR&xattr.name=user.a&flag=CREATE"),
    ("PUT", "REMOVEXATTR&xattr.name=user.a"),
    ("POST", "APPEND&data=true"),
    ("POST", "TRUNCATE&newlength=0"),
    ("POST", "CONCAT&sources=/private/other"),
    ("DELETE", "DELETE"),
];

/// The methods and paths that `server` answers: the paths from its debug log, the methods from asking with a wrong one.
fn served(server: &Server) -> BTreeSet<(String, String)> {
    let log = server.log();
    let router = log.split(" serves Router").last().unwrap().split("fallback_router").next().unwrap();
    let paths = router.split("paths: {").nth(1).unwrap().split('"').skip(1).step_by(2);
    let methods_of = |path: &str| {
        let reply = send("TRACE", &format!("http://{}{path}", server.address), &[]);
        let allowed = reply.headers.get("allow").map_or("*", |methods| methods.to_str().unwrap());
        let methods = allowed.split(',').filter(|method| *method != "HEAD");
        Vec::from_iter(methods.map(|method| (method.to_owned(), path.to_owned())))
    };
    paths.flat_map(methods_of).collect()
}

#[test]
fn every_route_refuses_all_who_may_not_call_it() {
    let cluster = Cluster::with(1, &["dfs.log.level=debug"]);
    cluster.dfs(&["mkdir", "/private"]).ok();
    cluster.put("/private/file", b"secret");
    cluster.dfs(&["chmod", "700", "/private"]).ok();
    cluster.dfs(&["job", "run", "wordcount", "/private/file", "/out"]).ok();
    let jobs: serde_json::Value = serde_json::from_str(&cluster.dfs(&["job", "list", "--json"]).text()).unwrap();
    let job = jobs[0]["id"].as_str().unwrap();

    let [expired, revoked, mighty] = [(); 3].map(|()| Pass::new(&cluster, &os_user(), &["--jobs"]));
    let (user, superuser) = (Pass::new(&cluster, "mallory", &[]), Pass::new(&cluster, &os_user(), &[]));
    let another_users = Pass::new(&cluster, "alice", &[]).id();
    expired.expire(&cluster);
    revoked.revoke(&cluster);
    let bad = [("expired", expired.url), ("revoked", revoked.url), ("altered", mighty.altered().to_url())];

    for (server, table) in [(&cluster.namenode, NAMENODE), (&cluster.datanodes[0], DATANODE)] {
        let listed: BTreeSet<_> = table.iter().map(|row| (row.0.to_owned(), row.1.to_owned())).collect();
        let differences = Vec::from_iter(served(server).symmetric_difference(&listed).cloned());
        assert!(differences.is_empty(), "only the server or only the table has {differences:?}");

        for &(method, path, access) in table {
            let id = if path.contains("/tokens/") { &another_users } else { job };
            let filled = path.replace("{id}", id).replace("{job}", job).replace("{*path}", "out");
            let url = format!("http://{}{filled}?op=LISTSTATUS&path=/out", server.address);
            let (method, route) = (method.replace('*', "GET"), format!("{method} {path}"));
            let lets_in = |who: &str, status: u16, expected: bool| {
                assert_eq!(status != 403, expected, "{route} answered {status} to {who}");
            };
            lets_in("nobody", send(&method, &url, &[THROUGH_A_PROXY]).status, access == Anyone);
            for (fault, token) in bad.iter().filter(|_| access != Anyone) {
                lets_in(fault, send_with(token, &method, &url).status, false);
            }
            lets_in("another user", send_with(&user.url, &method, &url).status, matches!(access, Anyone | User));
            let status = send_with(&superuser.url, &method, &url).status;
            lets_in("a superuser without --jobs", status, !matches!(access, Jobs | Node));
            lets_in("a superuser with --jobs", send_with(&mighty.url, &method, &url).status, access != Node);
            lets_in("the server's OS user", send(&method, &url, &[]).status, true);
        }
    }

    for (method, operation) in FILE_OPERATIONS {
        let url = cluster.http(&format!("/webhdfs/v1/private/file?op={operation}"));
        for token in bad.iter().map(|(_, token)| token).chain([&user.url]) {
            let reply = send(method, &format!("{url}&delegation={token}"), &[]);
            let is_refusal = reply.text.contains("AccessControlException") || reply.text.contains("InvalidToken");
            assert!(reply.status == 403 && is_refusal, "{operation}: {} {}", reply.status, reply.text);
        }
    }
    assert_eq!(cluster.cat("/private/file"), b"secret");
}
