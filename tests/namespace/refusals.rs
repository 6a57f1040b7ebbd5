//! Calls that are refused: for want of rights, past a limit, or for a feature that dfs lacks.

use dfs_client::{AclEntry, XAttrMode};
use dfs_protocol::ErrorKind::*;
use dfs_protocol::os_user;
use dfs_protocol::proto::{GetDatanodeReportRequest, SafeModeAction, SetSafeModeRequest};

use super::*;

#[test]
fn other_users_are_held_to_modes_groups_and_acls() {
    let cluster = Cluster::with(1, &["hadoop.user.group.static.mapping.overrides=bob=staff;admin=supergroup"]);
    let root = connect(&cluster);
    let [guest, bob, admin] = ["guest", "bob", "admin"].map(|user| root.as_user(user));
    root.mkdirs_with("/tmp", 0o770).unwrap();
    root.write("/tmp/f", b"text").unwrap();
    let denial =
        format!("Permission denied: user=guest, access=EXECUTE, inode=\"/tmp\":{}:supergroup:drwxrwx---", os_user());
    assert_refused(guest.read("/tmp/f"), AccessControl, &denial);
    assert_refused(guest.content_summary("/"), AccessControl, "access=READ_EXECUTE");
    assert_refused(call(&guest, &GetDatanodeReportRequest::default()), AccessControl, "Superuser privilege");

    admin.set_owner("/tmp", None, Some("staff")).unwrap();
    admin.set_permission("/tmp", 0o1770).unwrap();
    assert_eq!(bob.read("/tmp/f").unwrap(), b"text");
    assert_refused(bob.delete("/tmp/f", false), AccessControl, "Permission denied by sticky bit");
    root.modify_acl_entries("/tmp", &AclEntry::parse_spec("user:guest:--x", true).unwrap()).unwrap();
    assert_eq!(guest.read("/tmp/f").unwrap(), b"text");
    root.set_permission("/tmp/f", 0o600).unwrap();
    assert_refused(guest.read("/tmp/f"), AccessControl, "access=READ, inode=\"/tmp/f\"");
}

#[test]
fn with_permissions_off_only_ownership_and_administration_are_checked() {
    let cluster = Cluster::with(0, &["dfs.permissions.enabled=false"]);
    let root = connect(&cluster);
    root.mkdirs_with("/private", 0o700).unwrap();
    let guest = root.as_user("guest");
    guest.mkdirs("/private/mine").unwrap();
    assert_eq!(guest.status("/private/mine").unwrap().owner, "guest");
    assert_refused(guest.set_permission("/private", 0o777), AccessControl, "is not the owner");
    assert_refused(call(&guest, &GetDatanodeReportRequest::default()), AccessControl, "Superuser privilege");
}

#[test]
fn what_is_past_a_limit_is_refused_with_the_limit_and_changes_nothing() {
    let cluster = Cluster::with(0, &[]);
    let fs = connect(&cluster);
    assert_refused(fs.mkdirs(&format!("/a/{}", "n".repeat(256))), NameTooLong, "limit=255 length=256");
    assert_refused(fs.mkdirs(&"/d".repeat(1001)), Io, "Limit 8000 characters, 1000 levels");
    assert_refused(fs.set_xattr("/", "user.a", &[0; 16384], XAttrMode::default()), IllegalArgument, "is 16384");
    assert_refused(fs.set_xattr("/", "user.a", &vec![0; 4 << 20], XAttrMode::default()), IllegalArgument, "limit");
    let create = |change: fn(&mut CreateRequest)| {
        let mut request = create_request("/f");
        change(&mut request);
        call(&fs, &request)
    };
    assert_refused(create(|it| it.replication = 513), Io, "exceeds maximum of 512");
    assert_refused(create(|it| it.block_size = 100), Io, "dfs.namenode.fs-limits.min-block-size=512");
    assert_refused(create(|it| it.block_size = u64::MAX), Io, "is not between 1 and");
    assert_refused(create(|it| it.client_name = "c".repeat(513)), IllegalArgument, "the limit is 512");
    assert_refused(create(|it| it.ec_policy_name = Some("RS-6-3-1024k".into())), Unsupported, "erasure coding");
    assert_refused(create(|it| it.storage_policy = Some("COLD".into())), Unsupported, "storage policies");
    assert_refused(create(|it| it.create_flag |= CreateFlag::LazyPersist as u32), Unsupported, "LAZY_PERSIST");
    assert_eq!(fs.list("/").unwrap(), []);
}

#[test]
fn a_call_for_a_missing_feature_is_refused_by_name() {
    let cluster = Cluster::with(0, &[]);
    let fs = connect(&cluster);
    macro_rules! refuses {
        ($($name:literal),*) => {$({
            #[derive(prost::Message)]
            struct Request {}
            impl Method for Request {
                const NAME: &str = $name;
                type Response = Self;
            }
            assert_refused(call(&fs, &Request {}), NoSuchMethod, concat!("dfs does not support ", $name));
        })*};
    }
    refuses!("createSnapshot", "setQuota", "createSymlink", "setStoragePolicy", "createEncryptionZone");
    refuses!("setErasureCodingPolicy", "addCachePool", "getEditsFromTxid");
    assert!(fs.exists("/").unwrap());
}

#[test]
fn safe_mode_refuses_changes_and_serves_reads() {
    let cluster = Cluster::with(0, &[]);
    let fs = connect(&cluster);
    let set = |fs: &FileSystem, action: SafeModeAction| {
        call(fs, &SetSafeModeRequest { action: action.into(), checked: None }).map(|response| response.result)
    };
    assert_refused(set(&fs.as_user("guest"), SafeModeAction::Enter), AccessControl, "Superuser privilege");
    assert_eq!(set(&fs, SafeModeAction::Enter), Ok(true));
    assert_refused(fs.mkdirs("/a"), SafeMode, "Cannot create directory /a. Name node is in safe mode.");
    assert_eq!(fs.list("/").unwrap(), []);
    assert_eq!(set(&fs, SafeModeAction::Leave), Ok(false));
    fs.mkdirs("/a").unwrap();
}
