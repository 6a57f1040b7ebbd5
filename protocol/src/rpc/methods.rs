//! The RPC methods: each request type, its name on the wire and its response type.

use prost::Message;

use crate::proto::*;

/// What clients ask of a namenode.
pub const NAMENODE_PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
/// What clients ask of a datanode.
pub const DATANODE_PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol";

/// The argument of an RPC method.
pub trait Method: Message + Default {
    /// The method's name on the wire.
    const NAME: &'static str;
    /// What a successful call returns.
    type Response: Message + Default;
}

macro_rules! methods {
    ($($name:literal: $request:ident -> $response:ident,)*) => {
        /// The name of every method.
        pub const METHODS: &[&str] = &[$($name),*];

        $(impl Method for $request {
            const NAME: &'static str = $name;
            type Response = $response;
        })*
    };
}

methods! {
    "abandonBlock": AbandonBlockRequest -> Empty,
    "addBlock": AddBlockRequest -> BlockResponse,
    "append": AppendRequest -> AppendResponse,
    "checkAccess": CheckAccessRequest -> Empty,
    "complete": CompleteRequest -> BoolResponse,
    "concat": ConcatRequest -> Empty,
    "create": CreateRequest -> StatusResponse,
    "delete": DeleteRequest -> BoolResponse,
    "fsync": FsyncRequest -> Empty,
    "getAclStatus": GetAclStatusRequest -> GetAclStatusResponse,
    "getAdditionalDatanode": GetAdditionalDatanodeRequest -> BlockResponse,
    "getBlockLocations": GetBlockLocationsRequest -> GetBlockLocationsResponse,
    "getContentSummary": GetContentSummaryRequest -> GetContentSummaryResponse,
    "getDataEncryptionKey": GetDataEncryptionKeyRequest -> Empty,
    "getDatanodeReport": GetDatanodeReportRequest -> GetDatanodeReportResponse,
    "getDelegationToken": GetDelegationTokenRequest -> Empty,
    "getEZForPath": GetEzForPathRequest -> Empty,
    "getEnclosingRoot": GetEnclosingRootRequest -> GetEnclosingRootResponse,
    "getErasureCodingPolicy": GetErasureCodingPolicyRequest -> Empty,
    "getFileInfo": GetFileInfoRequest -> StatusResponse,
    "getFileLinkInfo": GetFileLinkInfoRequest -> StatusResponse,
    "getFsECBlockGroupStats": GetEcBlockGroupStatsRequest -> GetEcBlockGroupStatsResponse,
    "getFsReplicatedBlockStats": GetReplicatedBlockStatsRequest -> GetReplicatedBlockStatsResponse,
    "getFsStats": GetFsStatsRequest -> GetFsStatsResponse,
    "getHAServiceState": GetHaServiceStateRequest -> GetHaServiceStateResponse,
    "getListing": GetListingRequest -> GetListingResponse,
    "getLocatedFileInfo": GetLocatedFileInfoRequest -> StatusResponse,
    "getPreferredBlockSize": GetPreferredBlockSizeRequest -> GetPreferredBlockSizeResponse,
    "getQuotaUsage": GetQuotaUsageRequest -> GetQuotaUsageResponse,
    "getReplicaVisibleLength": GetReplicaVisibleLengthRequest -> GetReplicaVisibleLengthResponse,
    "getServerDefaults": GetServerDefaultsRequest -> GetServerDefaultsResponse,
    "getSlowDatanodeReport": GetSlowDatanodeReportRequest -> Empty,
    "getStoragePolicies": GetStoragePoliciesRequest -> GetStoragePoliciesResponse,
    "getStoragePolicy": GetStoragePolicyRequest -> GetStoragePolicyResponse,
    "getXAttrs": GetXAttrsRequest -> XAttrsResponse,
    "isFileClosed": IsFileClosedRequest -> BoolResponse,
    "listCorruptFileBlocks": ListCorruptFileBlocksRequest -> ListCorruptFileBlocksResponse,
    "listOpenFiles": ListOpenFilesRequest -> ListOpenFilesResponse,
    "listXAttrs": ListXAttrsRequest -> XAttrsResponse,
    "mkdirs": MkdirsRequest -> BoolResponse,
    "modifyAclEntries": ModifyAclEntriesRequest -> Empty,
    "msync": MsyncRequest -> Empty,
    "recoverLease": RecoverLeaseRequest -> BoolResponse,
    "removeAcl": RemoveAclRequest -> Empty,
    "removeAclEntries": RemoveAclEntriesRequest -> Empty,
    "removeDefaultAcl": RemoveDefaultAclRequest -> Empty,
    "removeXAttr": RemoveXAttrRequest -> Empty,
    "rename": RenameRequest -> BoolResponse,
    "rename2": Rename2Request -> Empty,
    "renewLease": RenewLeaseRequest -> Empty,
    "reportBadBlocks": ReportBadBlocksRequest -> Empty,
    "setAcl": SetAclRequest -> Empty,
    "setOwner": SetOwnerRequest -> Empty,
    "setPermission": SetPermissionRequest -> Empty,
    "setReplication": SetReplicationRequest -> BoolResponse,
    "setSafeMode": SetSafeModeRequest -> BoolResponse,
    "setTimes": SetTimesRequest -> Empty,
    "setXAttr": SetXAttrRequest -> Empty,
    "truncate": TruncateRequest -> BoolResponse,
    "updateBlockForPipeline": UpdateBlockForPipelineRequest -> BlockResponse,
    "updatePipeline": UpdatePipelineRequest -> Empty,
}
