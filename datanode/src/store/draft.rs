//! Where the bytes of a replica go while it is written: to a pack if they are few and come at once, or else to a file.

use std::sync::Arc;

use dfs_protocol::{Block, Result};

use super::appender::{Appender, Caching, Piece};
use super::layout::Extent;
use super::name::{Kind, Name};
use super::pack::{Receipt, Slot};
use super::reader::Reader;
use super::small::Small;
use super::volume::Volume;

pub enum Draft {
    /// It is in a pack once it has a receipt.
    Small(Arc<Small>, Option<Receipt>),
    File(Box<OwnFile>),
}

pub struct OwnFile {
    pub appender: Appender,
    name: Name,
    name_synced: bool,
}

/// What a closed draft leaves on disk, if anything, and whether that is all that was written.
pub struct Closed {
    pub name: Option<Name>,
    pub complete: bool,
    pub outcome: Result<()>,
}

impl OwnFile {
    /// A new file that holds `start`.
    fn create(volume: &Volume, kind: Kind, start: &Small, caching: Caching) -> Result<Self> {
        let Extent { block, checksum, .. } = start.extent;
        let name = Name { block, kind, slot: None };
        let filled = Appender::create(volume.create(name)?, block, checksum, caching).and_then(|mut appender| {
            appender.append([Piece { offset: 0, data: start.data(), sums: Some(&start.all_sums()) }].into_iter())?;
            Ok(Self { appender, name, name_synced: false })
        });
        filled.inspect_err(|_| drop(volume.remove(name)))
    }

    /// Moves a replica out of its pack, which it leaves only once the file is on disk.
    pub fn unpack(volume: &Volume, replica: &Small, slot: Slot, caching: Caching) -> Result<Self> {
        let mut file = Self::create(volume, Kind::Open, replica, caching)?;
        file.sync(volume).inspect_err(|_| drop(volume.remove(file.name)))?;
        volume.destroy(packed(replica, slot));
        Ok(file)
    }

    /// Takes up the file of a sealed replica, which `appender` has open.
    pub fn reopen(volume: &Volume, sealed: Name, appender: Appender) -> Result<Self> {
        let name = Name { kind: Kind::Open, ..sealed };
        volume.rename(sealed, name).map(|()| Self { appender, name, name_synced: false })
    }

    fn sync(&mut self, volume: &Volume) -> Result<()> {
        self.appender.sync()?;
        if !self.name_synced {
            volume.sync_name(self.name.block)?;
            self.name_synced = true;
        }
        self.appender.write_record()
    }

    /// After a failed sync this falls back to the last version that was synced, and still fails.
    fn close(&mut self, volume: &Volume) -> Closed {
        let synced = self.appender.sync();
        let complete = synced.is_ok();
        let Some(block) = self.appender.synced() else {
            let _ = volume.remove(self.name);
            return Closed { name: None, complete, outcome: synced };
        };
        let closed = Name { block, kind: Kind::Closed, slot: None };
        let renamed = volume.rename(self.name, closed);
        self.name = if renamed.is_ok() { closed } else { Name { block, ..self.name } };
        let outcome = synced.and(renamed).and(volume.sync_name(block)).and_then(|()| self.appender.finish());
        Closed { name: Some(self.name), complete, outcome }
    }
}

fn packed(replica: &Small, slot: Slot) -> Name {
    Name { block: replica.extent.block, kind: Kind::Closed, slot: Some(slot) }
}

impl Draft {
    /// Nothing is on disk until data comes.
    pub fn new(empty: Extent) -> Self {
        Self::Small(Arc::new(Small { extent: empty, bytes: Vec::new() }), None)
    }

    pub fn is_untouched(&self) -> bool {
        matches!(self, Self::Small(_, None))
    }

    pub fn extent(&self) -> Extent {
        match self {
            Self::Small(replica, _) => replica.extent,
            Self::File(file) => file.appender.extent(),
        }
    }

    pub fn reader(&self) -> Reader {
        match self {
            Self::Small(replica, _) => replica.clone().into(),
            Self::File(file) => file.appender.reader(),
        }
    }

    /// Adds `pieces`, which end at `end`. If it takes a new file, that is of `kind`. On an error it holds what it did.
    pub fn append<'p>(
        &mut self,
        volume: &Volume,
        (kind, caching): (Kind, Caching),
        pieces: impl Iterator<Item = Piece<'p>> + Clone,
        end: u64,
    ) -> Result<()> {
        let Extent { block: Block { len, .. }, checksum, .. } = self.extent();
        let file = match self {
            Self::File(file) => return file.appender.append(pieces).and_then(|()| file.appender.flush()),
            Self::Small(..) if end <= len => return Ok(()),
            Self::Small(empty, None) if len == 0 && Small::allows(checksum, end) => {
                let replica = Small::of(empty.extent, pieces)?;
                // An incoming copy counts for nothing until it is whole, and an entry in a pack would.
                let receipt = (kind == Kind::Open).then(|| volume.packs.add(&replica)).transpose()?;
                *self = Self::Small(Arc::new(replica), receipt);
                return Ok(());
            }
            Self::Small(replica, Some(receipt)) => OwnFile::unpack(volume, replica, receipt.slot, caching)?,
            Self::Small(replica, None) => OwnFile::create(volume, kind, replica, caching)?,
        };
        *self = Self::File(Box::new(file));
        self.append(volume, (kind, caching), pieces, end)
    }

    /// Puts the data, its checksums and its name on disk.
    pub fn sync(&mut self, volume: &Volume) -> Result<()> {
        match self {
            Self::File(file) => file.sync(volume),
            Self::Small(_, Some(receipt)) => receipt.sync(),
            Self::Small(replica, receipt) => receipt.insert(volume.packs.add(replica)?).sync(),
        }
    }

    /// Puts the replica on disk under its final name.
    pub fn close(&mut self, volume: &Volume) -> Closed {
        if let Self::File(file) = self {
            return file.close(volume);
        }
        let outcome = self.sync(volume);
        if outcome.is_err() {
            self.discard(volume);
        }
        Closed { name: self.name().filter(|_| outcome.is_ok()), complete: true, outcome }
    }

    fn name(&self) -> Option<Name> {
        match self {
            Self::File(file) => Some(file.name),
            Self::Small(replica, receipt) => Some(packed(replica, receipt.as_ref()?.slot)),
        }
    }

    /// Removes whatever it has put on disk.
    pub fn discard(&self, volume: &Volume) {
        self.name().into_iter().for_each(|name| volume.destroy(name));
    }
}
