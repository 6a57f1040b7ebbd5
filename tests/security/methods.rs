//! Every RPC method, called by the wrong user and with tokens that are no good. One that this lacks fails it.

use std::collections::BTreeSet;

use dfs_client::ErrorKind::{AccessControl, InvalidToken, LeaseExpired};
use dfs_client::blocking::{FileSystem, block_on};
use dfs_client::{CreateOptions, Credentials, Result};
use dfs_protocol::os_user;
use dfs_protocol::proto::*;
use dfs_protocol::rpc::{DATANODE_PROTOCOL, METHODS, Method, NAMENODE_PROTOCOL, RpcClient};

use super::Pass;
use crate::harness::Cluster;

/// What a user without rights to `/private` gets.
#[derive(Clone, Copy, PartialEq)]
enum Stranger {
    Refused,
    /// The answer tells nothing of anyone's files, and the call takes nothing from them.
    Answered,
}

type Call = dyn Fn(&RpcClient) -> Result<()>;

struct Row {
    name: &'static str,
    stranger: Stranger,
    call: Box<Call>,
}

fn row<M: Method + 'static>(stranger: Stranger, request: M) -> Row {
    Row { name: M::NAME, stranger, call: Box::new(move |client| block_on(client.call(&request)).map(drop)) }
}

macro_rules! rows {
    ($($stranger:ident $request:ident { $($field:ident: $value:expr),* })*) => {
        vec![$(row(Stranger::$stranger, {
            #[allow(clippy::needless_update)]
            let request = $request { $($field: $value.into(),)* ..Default::default() };
            request
        }),)*]
    };
}

/// `block` is being written to `/private/open`, whose writer goes by `writer`.
#[allow(clippy::useless_conversion)]
fn table(block: &ExtendedBlock, writer: &str) -> Vec<Row> {
    let (file, open, block) = ("/private/file", "/private/open", || block.clone());
    let xattr = || XAttr { name: "a".into(), ..Default::default() };
    rows! {
        Refused AbandonBlockRequest { src: open, holder: writer, b: block() }
        Refused AddBlockRequest { src: open, client_name: writer, previous: block() }
        Refused AppendRequest { src: file, client_name: "c" }
        Refused CheckAccessRequest { path: file, mode: 4u32 }
        Refused CompleteRequest { src: open, client_name: writer, last: block() }
        Refused ConcatRequest { trg: file, srcs: [open.to_owned()] }
        Refused CreateRequest { src: file, client_name: "c", create_flag: 3u32, replication: 1u32, block_size: 1u64 << 20 }
        Refused DeleteRequest { src: file }
        Refused FsyncRequest { src: open, client: writer }
        Refused GetAclStatusRequest { src: file }
        Refused GetAdditionalDatanodeRequest { src: open, client_name: writer, blk: block() }
        Refused GetBlockLocationsRequest { src: file, length: 1u64 }
        Refused GetContentSummaryRequest { path: file }
        Answered GetDataEncryptionKeyRequest {}
        Refused GetDatanodeReportRequest {}
        Answered GetDelegationTokenRequest {}
        Answered GetEzForPathRequest { src: file }
        Answered GetEnclosingRootRequest {}
        Answered GetErasureCodingPolicyRequest { src: file }
        Refused GetFileInfoRequest { src: file }
        Refused GetFileLinkInfoRequest { src: file }
        Answered GetFsStatsRequest {}
        Answered GetEcBlockGroupStatsRequest {}
        Refused GetReplicatedBlockStatsRequest {}
        Answered GetSlowDatanodeReportRequest {}
        Answered GetHaServiceStateRequest {}
        Refused GetListingRequest { src: "/private" }
        Refused GetLocatedFileInfoRequest { src: file.to_owned(), need_block_token: true }
        Refused GetPreferredBlockSizeRequest { filename: file }
        Refused GetQuotaUsageRequest { path: file }
        Refused GetReplicaVisibleLengthRequest { block: block() }
        Answered GetServerDefaultsRequest {}
        Answered GetStoragePoliciesRequest {}
        Refused GetStoragePolicyRequest { path: file }
        Refused GetXAttrsRequest { src: file }
        Refused IsFileClosedRequest { src: file }
        Refused ListCorruptFileBlocksRequest { path: "/" }
        Refused ListOpenFilesRequest {}
        Refused ListXAttrsRequest { src: file }
        Refused MkdirsRequest { src: "/private/new" }
        Refused ModifyAclEntriesRequest { src: file }
        Answered MsyncRequest {}
        Refused RecoverLeaseRequest { src: open, client_name: "c" }
        Refused RemoveAclRequest { src: file }
        Refused RemoveAclEntriesRequest { src: file }
        Refused RemoveDefaultAclRequest { src: file }
        Refused RemoveXAttrRequest { src: file, xattr: xattr() }
        Refused RenameRequest { src: file, dst: "/moved" }
        Refused Rename2Request { src: file, dst: "/moved" }
        Answered RenewLeaseRequest { client_name: "c" }
        Answered ReportBadBlocksRequest {}
        Refused SetAclRequest { src: file }
        Refused SetOwnerRequest { src: file, username: "mallory".to_owned() }
        Refused SetPermissionRequest { src: file }
        Refused SetReplicationRequest { src: file, replication: 1u32 }
        Refused SetSafeModeRequest { action: SafeModeAction::Enter }
        Refused SetTimesRequest { src: file }
        Refused SetXAttrRequest { src: file, xattr: xattr(), flag: 1u32 }
        Refused TruncateRequest { src: file, client_name: "c" }
        Refused UpdateBlockForPipelineRequest { block: block(), client_name: writer }
        Refused UpdatePipelineRequest { client_name: writer, old_block: block(), new_block: block() }
    }
}

#[test]
fn every_method_refuses_the_wrong_user_and_bad_tokens() {
    let cluster = Cluster::with(1, &[]);
    let fs = FileSystem::new(None, &cluster.config(), Credentials::user(os_user())).unwrap();
    cluster.dfs(&["mkdir", "/private"]).ok();
    cluster.put("/private/file", b"secret");
    cluster.dfs(&["chmod", "700", "/private"]).ok();
    let mut writer = fs.create("/private/open", &CreateOptions::default()).unwrap();
    std::io::Write::write_all(&mut writer, b"unfinished").unwrap();
    writer.hflush().unwrap();
    let connect = |credentials| RpcClient::new(&cluster.namenode.address, NAMENODE_PROTOCOL, credentials);
    let own = connect(Credentials::user(os_user()));
    let locations = GetBlockLocationsRequest { src: "/private/open".into(), offset: 0, length: 1 };
    let block = block_on(own.call(&locations)).unwrap().locations.unwrap().last_block.unwrap().b;
    // Even the writer's name, which only the superuser can learn, must not be enough.
    let holder = block_on(own.call(&ListOpenFilesRequest::default())).unwrap().entries.remove(0).client_name;
    let table = table(&block, &holder);
    assert_eq!(BTreeSet::from_iter(table.iter().map(|row| row.name)), BTreeSet::from_iter(METHODS.iter().copied()));

    let [expired, revoked] = [(); 2].map(|()| Pass::new(&cluster, &os_user(), &[]));
    let user = Pass::new(&cluster, "mallory", &[]);
    let already_open = [&expired, &revoked].map(|pass| connect(pass.credentials()));
    already_open.iter().for_each(|client| drop(block_on(client.call(&locations)).unwrap()));
    expired.expire(&cluster);
    revoked.revoke(&cluster);
    let new =
        [expired.token(), revoked.token(), user.altered()].map(|token| connect(user.credentials().with_token(token)));
    let stranger = connect(user.credentials());
    let at_datanode = RpcClient::new(&cluster.datanodes[0].address, DATANODE_PROTOCOL, user.credentials());

    let mut faults = Vec::new();
    for Row { name, stranger: expected, call } in &table {
        for client in already_open.iter().chain(&new) {
            assert_eq!(call(client).unwrap_err().kind(), InvalidToken, "{name}");
        }
        let outcome = call(if *name == GetReplicaVisibleLengthRequest::NAME { &at_datanode } else { &stranger });
        let kind = outcome.as_ref().err().map(|error| error.kind());
        match (expected, kind) {
            (Stranger::Refused, Some(AccessControl | InvalidToken | LeaseExpired)) | (Stranger::Answered, None) => {}
            _ => faults.push(format!("{name}: {outcome:?}")),
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    writer.close().unwrap();
    assert_eq!([cluster.cat("/private/file"), cluster.cat("/private/open")], [&b"secret"[..], b"unfinished"]);
}
