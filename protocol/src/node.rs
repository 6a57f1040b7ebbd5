//! How clusters and their nodes are named and found.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Error, Result, proto};

macro_rules! random_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(utoipa::ToSchema)]
        #[schema(value_type = String)]
        pub struct $name(pub Uuid);

        impl $name {
            /// An id that nothing else has.
            pub fn random() -> Self {
                Self(Uuid::new_v4())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                text.parse().map(Self).map_err(|_| Error::illegal(format!("{text:?} is not a {}", stringify!($name))))
            }
        }
    };
}

random_id!(
    /// Names a node for as long as its directory lasts, whatever its address.
    NodeId
);
random_id!(
    /// Names a cluster. A namenode draws it when it formats its directory.
    ClusterId
);

/// A datanode, and the one port on which it answers everything.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Datanode {
    pub id: NodeId,
    /// The name that schedulers match for locality.
    pub host: String,
    pub ip: IpAddr,
    pub port: u16,
    /// Starts with `/`.
    pub rack: String,
}

impl Datanode {
    /// Where to dial it.
    pub fn address(&self) -> SocketAddr {
        SocketAddr::new(self.ip, self.port)
    }

    /// The wire form.
    pub fn to_proto(&self) -> proto::DatanodeInfo {
        let port = self.port.into();
        let id = proto::DatanodeId {
            ip_addr: self.ip.to_string(),
            host_name: self.host.clone(),
            datanode_uuid: self.id.to_string(),
            xfer_port: port,
            info_port: port,
            ipc_port: port,
        };
        proto::DatanodeInfo { id, location: Some(self.rack.clone()), ..Default::default() }
    }
}

impl TryFrom<&proto::DatanodeInfo> for Datanode {
    type Error = Error;

    fn try_from(info: &proto::DatanodeInfo) -> Result<Self> {
        let address = info.id.transfer_address()?;
        Ok(Self {
            id: info.id.datanode_uuid.parse()?,
            host: info.id.host_name.clone(),
            ip: address.ip(),
            port: address.port(),
            rack: info.location().to_owned(),
        })
    }
}

impl proto::DatanodeId {
    /// Where the node takes data-transfer connections.
    pub fn transfer_address(&self) -> Result<SocketAddr> {
        match (self.ip_addr.parse(), self.xfer_port.try_into()) {
            (Ok(ip), Ok(port)) => Ok(SocketAddr::new(ip, port)),
            _ => Err(Error::illegal(format!("{:?}, port {}, is not an address", self.ip_addr, self.xfer_port))),
        }
    }
}

impl proto::LocatedBlock {
    /// A block on the given nodes, with the per-location entries that some clients cannot do without.
    pub fn new<'a>(
        block: proto::ExtendedBlock,
        offset: u64,
        nodes: impl IntoIterator<Item = &'a Datanode>,
        block_token: proto::Token,
    ) -> Self {
        let locs: Vec<_> = nodes.into_iter().map(Datanode::to_proto).collect();
        Self {
            b: block,
            offset,
            corrupt: false,
            block_token,
            is_cached: vec![false; locs.len()],
            storage_types: vec![proto::StorageType::Disk.into(); locs.len()],
            storage_ids: locs.iter().map(|node| node.id.datanode_uuid.clone()).collect(),
            locs,
        }
    }
}
