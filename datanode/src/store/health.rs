//! What follows from a disk's errors: a replica is marked damaged or lost, or a whole directory is given up.

use dfs_protocol::{BlockId, Error, ErrorKind, Result};

use super::Store;
use super::name::{Kind, Name};
use super::table::{Claim, Sealed};

impl Store {
    /// Passes on the outcome of work in a volume. After an error, finds out whether the volume still works.
    pub(super) fn checked<T>(&self, index: u16, outcome: Result<T>) -> Result<T> {
        let volume = self.volume(index);
        outcome.map_err(|error| {
            if let Err(cause) = volume.probe() {
                volume.fail(&cause);
                let mut table = self.table.lock();
                let lost = table.sealed.iter().filter(|(_, sealed)| sealed.volume == index);
                for block in Vec::from_iter(lost.map(|(block, _)| *block)) {
                    table.set(block, None);
                }
            }
            // The namenodes should hear at once of a full disk too.
            self.table.lock().feeds().for_each(|feed| feed.hurry());
            error.context(volume.root().display())
        })
    }

    /// Takes note that a replica could not be read. Its file is kept: it may be the last copy.
    pub(super) fn condemn(&self, claim: &Claim, sealed: Sealed, cause: &Error) {
        match cause.kind() {
            ErrorKind::Retriable => return,
            ErrorKind::NotFound => claim.set(None),
            _ => self.mark(claim, sealed, Kind::Damaged),
        }
        if let Err(error) = self.checked::<()>(sealed.volume, Err(cause.clone())) {
            tracing::error!("the replica of {} is damaged or lost: {error}", sealed.name.block);
        }
    }

    fn mark(&self, claim: &Claim, sealed: Sealed, kind: Kind) {
        let name = Name { kind, ..sealed.name };
        let renamed = self.volume(sealed.volume).rename(sealed.name, name);
        // A replica that can be neither read nor renamed is as good as lost.
        claim.set(renamed.is_ok().then_some(Sealed { name, ..sealed }));
    }

    /// Reads a sealed replica through, and marks it damaged or sound by what it finds. `pace` is told of each read.
    pub fn verify(&self, block: BlockId, mut pace: impl FnMut(usize) -> bool) {
        let Some(before) = self.table.lock().sealed.get(&block).copied() else { return };
        let Ok((reader, _)) = self.find(block) else { return };
        let stopped = || Error::new(ErrorKind::Retriable, "the check was stopped");
        let verdict =
            reader.verify(0..reader.extent.block.len, |data, _| pace(data.len()).then_some(()).ok_or_else(stopped));
        if verdict.is_err() == before.is_damaged() || reader.extent.block != before.name.block {
            return;
        }
        if let Ok(claim) = self.claim_idle(block)
            && claim.sealed() == Some(before)
        {
            match verdict {
                Ok(()) => self.mark(&claim, before, Kind::Closed),
                Err(error) => self.condemn(&claim, before, &error),
            }
        }
    }
}
