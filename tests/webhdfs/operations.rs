//! The operations that carry no data: their JSON, their refusals, and whom they act as.

use futures_util::future::try_join_all;
use serde_json::json;

use super::{Web, block_on};
use crate::client::{connect, small_blocks};
use crate::harness::wait_until;

#[test]
fn files_are_described_and_changed_in_hadoops_json() {
    let cluster = small_blocks(1);
    let (web, fs, yes) = (Web::new(&cluster), connect(&cluster, &[]), json!({ "boolean": true }));
    assert_eq!(web.ok("PUT /d?op=mkdirs&permission=1750"), yes);
    assert_eq!(web.ok("GET ?op=LISTSTATUS")["FileStatuses"]["FileStatus"][0]["permission"], "1750");
    for name in ["/d/a", "/d/b", "/d/c"] {
        fs.write(name, b"12345").unwrap();
    }
    web.ok("POST /d/a?op=CONCAT&sources=/d/b");
    assert_eq!(web.ok("PUT /d/a?op=RENAME&destination=/d/c"), json!({ "boolean": false }));
    web.ok("PUT /d/a?op=RENAME&destination=/d/c&renameoptions=OVERWRITE");
    assert_eq!(web.ok("PUT /d/c?op=RENAME&destination=/d/f"), yes);
    web.ok("POST /d/f?op=TRUNCATE&newlength=7");
    wait_until("the truncate", || fs.is_file_closed("/d/f").unwrap());
    assert_eq!(web.ok("PUT /d/f?op=SETREPLICATION&replication=2"), yes);
    web.ok("PUT /d/f?op=SETOWNER&owner=alice&group=staff");
    web.ok("PUT /d/f?op=SETPERMISSION&permission=600");
    web.ok("PUT /d/f?op=SETTIMES&modificationtime=1000&accesstime=2000");
    web.ok("PUT /d/f?op=SETTIMES&modificationtime=-1&accesstime=3000");
    let status = json!({
        "accessTime": 3000, "blockSize": 65536, "childrenNum": 0, "fileId": fs.status("/d/f").unwrap().id.0,
        "group": "staff", "length": 7, "modificationTime": 1000, "owner": "alice", "pathSuffix": "",
        "permission": "600", "replication": 2, "storagePolicy": 0, "type": "FILE",
    });
    assert_eq!(web.ok("GET /d/f?op=GETFILESTATUS"), json!({ "FileStatus": status }));
    assert_eq!(web.ok("GET /d/f?op=LISTSTATUS"), json!({ "FileStatuses": { "FileStatus": [status] }}));

    let summary = &web.ok("GET /d?op=GETCONTENTSUMMARY")["ContentSummary"];
    assert_eq!(["length", "fileCount", "spaceConsumed", "quota"].map(|key| &summary[key]), [7, 1, 14, -1]);
    assert_eq!(web.ok("GET /d?op=GETQUOTAUSAGE")["QuotaUsage"]["fileAndDirectoryCount"], 2);
    let blocks = &web.ok("GET /d/f?op=GETFILEBLOCKLOCATIONS&offset=5")["BlockLocations"]["BlockLocation"];
    assert_eq!((&blocks[0]["length"], &blocks[0]["names"]), (&json!(2), &json!([cluster.datanodes[0].address])));
    let sum = &web.ok("GET /d/f?op=GETFILECHECKSUM")["FileChecksum"];
    assert_eq!(sum["bytes"], hex::encode(fs.checksum("/d/f").unwrap().bytes));
    assert_eq!(web.ok("GET /?op=GETSERVERDEFAULTS")["FsServerDefaults"]["checksumType"], 2);
    assert!(web.ok("GET /?op=GETSTATUS")["FsStatus"]["capacity"].as_u64() > Some(0));
    assert_eq!(web.ok("DELETE /d?op=DELETE&recursive=True"), yes);
    assert_eq!(web.ok("GET /?op=LISTSTATUS"), json!({ "FileStatuses": { "FileStatus": [] }}));
}

#[test]
fn acls_and_extended_attributes_are_kept() {
    let cluster = small_blocks(0);
    let web = Web::new(&cluster);
    let entries = |path| web.ok(&format!("GET {path}?op=GETACLSTATUS"))["AclStatus"]["entries"].clone();
    web.ok("PUT /d?op=MKDIRS");
    web.ok("PUT /d?op=SETACL&aclspec=user::rwx,user:a:r--,group::r-x,other::---");
    web.ok("PUT /d?op=MODIFYACLENTRIES&aclspec=user:b:rwx,default:user:b:rwx");
    web.ok("PUT /d?op=REMOVEACLENTRIES&aclspec=user:a");
    web.ok("PUT /d/e?op=MKDIRS&permission=700&unmaskedpermission=777");
    web.ok("GET /d/e?op=CHECKACCESS&fsaction=rwx&user.name=b");
    web.ok("PUT /d?op=REMOVEDEFAULTACL");
    assert_eq!(entries("/d"), json!(["user:b:rwx", "group::r-x"]));
    assert_eq!(web.ok("GET /d?op=GETFILESTATUS")["FileStatus"]["aclBit"], true);
    web.ok("PUT /d?op=REMOVEACL");
    assert_eq!(entries("/d"), json!([]));

    web.ok("PUT /d?op=SETXATTR&xattr.name=user.a&xattr.value=0x6869&flag=CREATE");
    assert_eq!(web.send("PUT /d?op=SETXATTR&xattr.name=user.a&flag=CREATE").status, 403);
    web.ok("PUT /d?op=SETXATTR&xattr.name=user.b&xattr.value=x&flag=CREATE,REPLACE");
    assert_eq!(web.ok("GET /d?op=LISTXATTRS"), json!({ "XAttrNames": r#"["user.b","user.a"]"# }));
    assert_eq!(web.ok("GET /d?op=GETXATTRS&xattr.name=user.a&encoding=base64")["XAttrs"][0]["value"], "0saGk=");
    web.ok("PUT /d?op=REMOVEXATTR&xattr.name=user.b");
    assert_eq!(web.ok("GET /d?op=GETXATTRS"), json!({ "XAttrs": [{ "name": "user.a", "value": "\"hi\"" }] }));
}

#[test]
fn a_long_listing_comes_whole_or_in_batches() {
    let cluster = small_blocks(0);
    let (web, fs) = (Web::new(&cluster), connect(&cluster, &[]));
    let names: Vec<_> = (0..2100).map(|n| format!("{n:04}")).collect();
    let root = fs.as_async().with_working_directory("/");
    block_on(try_join_all(names.iter().map(|name| root.mkdirs(name)))).unwrap();
    let listing = web.ok("GET /?op=LISTSTATUS");
    let listed = listing["FileStatuses"]["FileStatus"].as_array().unwrap().iter().map(|entry| &entry["pathSuffix"]);
    assert!(listed.eq(&names));
    let batch = &web.ok("GET /?op=LISTSTATUS_BATCH&startAfter=0099")["DirectoryListing"];
    assert_eq!(batch["partialListing"]["FileStatuses"]["FileStatus"][0]["pathSuffix"], "0100");
    assert_eq!(batch["remainingEntries"], 1000);
}

#[test]
fn a_request_acts_as_its_caller() {
    let cluster = small_blocks(1);
    let web = Web::new(&cluster);
    let home = |query| web.ok(&format!("GET /?op=GETHOMEDIRECTORY{query}"))["Path"].clone();
    assert_eq!(home(""), format!("/user/{}", dfs_protocol::os_user()));
    assert_eq!([home("&user.name=alice"), home("&doas=alice")], ["/user/alice"; 2]);
    assert_eq!(web.ok("GET /?op=GETTRASHROOT&user.name=alice")["Path"], "/user/alice/.Trash");
    web.ok("PUT /user/alice/.Trash?op=MKDIRS&permission=777");
    assert_eq!(web.ok("GET /?op=GETTRASHROOTS&allusers=true")["Paths"][0]["path"], "/user/alice/.Trash");

    let denied = |reply: super::Reply, cause| reply.is_refusal(403, "AccessControlException", cause);
    denied(web.upload("PUT /f?op=CREATE&user.name=alice", b"x"), "Permission denied: user=alice, access=WRITE");
    assert_eq!(web.upload("PUT /user/alice/.Trash/f?op=CREATE&user.name=alice&permission=600", b"x").status, 201);
    denied(web.send("GET /user/alice/.Trash/f?op=OPEN&user.name=bob"), "user=bob, access=READ");
    denied(web.upload("PUT /user/alice/.Trash/f?op=CREATE&overwrite=true&user.name=bob", b"y"), "user=bob");
    denied(web.send("GET /?op=LISTSTATUS&user.name=bob&doas=alice"), "not allowed to impersonate");
    web.send("GET /?op=LISTSTATUS&delegation=abc").is_refusal(403, "InvalidToken", "not issued by this cluster");
}

#[test]
fn bad_requests_get_hadoops_status_and_name_the_cause() {
    let cluster = small_blocks(0);
    let web = Web::new(&cluster);
    web.ok("PUT /d/e?op=MKDIRS");
    for (line, status, exception, cause) in [
        ("GET /x?op=GETFILESTATUS", 404, "FileNotFoundException", "File does not exist: /x"),
        ("GET /x?op=LISTSTATUS", 404, "FileNotFoundException", "/x does not exist"),
        ("GET /d?op=OPEN", 404, "FileNotFoundException", "not a file"),
        ("POST /x?op=APPEND", 404, "FileNotFoundException", "/x"),
        ("DELETE /d?op=DELETE", 403, "PathIsNotEmptyDirectoryException", "/d"),
        ("GET /d", 400, "IllegalArgumentException", "\"op\""),
        ("GET /d?op=DELETE", 400, "IllegalArgumentException", "DELETE is not a valid GET operation"),
        ("DELETE /d?op=DELETE&recursive=yes", 400, "IllegalArgumentException", "\"recursive\""),
        ("PUT /d?op=SETPERMISSION&permission=999", 400, "IllegalArgumentException", "\"permission\""),
        ("PUT /d?op=RENAME&destination=e", 400, "IllegalArgumentException", "not an absolute path"),
        ("PUT /f?op=CREATE&replication=-1", 400, "IllegalArgumentException", "\"replication\""),
        ("PUT /f?op=CREATE&createflag=APPEND", 400, "IllegalArgumentException", "\"createflag\""),
        ("PUT /%ff?op=MKDIRS", 400, "IllegalArgumentException", "not UTF-8"),
        ("PUT /a:b?op=MKDIRS", 400, "InvalidPathException", "/a:b"),
        ("PUT /d?op=CREATESNAPSHOT", 400, "UnsupportedOperationException", "snapshots"),
    ] {
        web.send(line).is_refusal(status, exception, cause);
    }
    assert_eq!(web.ok("GET /?op=GETCONTENTSUMMARY")["ContentSummary"]["directoryCount"], 3);
}
