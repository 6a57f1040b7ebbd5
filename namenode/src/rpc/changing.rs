//! The calls that change the shape of the tree.

use dfs_protocol::proto::*;
use dfs_protocol::rpc::Call;
use dfs_protocol::{Error, ErrorKind, Result};

use super::{ClientService, empty, flag};
use crate::namespace::Reply;
use crate::namespace::command::{Concat, Delete, Mkdirs, Op, Rename};

impl ClientService {
    pub(super) async fn mkdirs(&self, call: &Call, request: MkdirsRequest) -> Result<BoolResponse> {
        let MkdirsRequest { src, masked, create_parent, unmasked } = request;
        let op =
            Mkdirs { path: src, mode: masked.perm, unmasked: unmasked.map(|mode| mode.perm), parents: create_parent };
        self.change(call, Op::Mkdirs(op)).await.map(flag)
    }

    pub(super) async fn delete(&self, call: &Call, request: DeleteRequest) -> Result<BoolResponse> {
        let DeleteRequest { src, recursive } = request;
        self.remove(call, &src, |surveyed| Op::Delete(Delete { path: src.clone(), recursive, surveyed }))
            .await
            .map(flag)
    }

    pub(super) async fn rename(&self, call: &Call, request: RenameRequest) -> Result<BoolResponse> {
        let op = Rename { source: request.src, target: request.dst, classic: true, ..Default::default() };
        self.change_once(call, Op::Rename(op)).await.map(flag)
    }

    pub(super) async fn rename2(&self, call: &Call, request: Rename2Request) -> Result<Empty> {
        let (overwrite, to_trash) = (request.overwrite_dest, request.move_to_trash());
        let op = |surveyed| {
            let (source, target) = (request.src.clone(), request.dst.clone());
            Op::Rename(Rename { source, target, classic: false, overwrite, to_trash, surveyed })
        };
        self.remove(call, &request.src, op).await.map(empty)
    }

    pub(super) async fn concat(&self, call: &Call, request: ConcatRequest) -> Result<Empty> {
        self.change_once(call, Op::Concat(Concat { target: request.trg, sources: request.srcs })).await.map(empty)
    }

    /// Makes a change that removes `path`. If that is too large for one command to check, it is checked here in steps.
    async fn remove(&self, call: &Call, path: &str, op: impl Fn(Option<u64>) -> Op) -> Result<Reply> {
        let mut reply = self.change_once(call, op(None)).await?;
        if reply == Reply::NeedsSurvey {
            let mut survey = self.gate.read(|ns| ns.survey(&call.caller, path)).await?;
            self.finish_walk(&mut survey, |_| {}).await?;
            reply = self.change_once(call, op(Some(survey.top().0))).await?;
        }
        if reply == Reply::NeedsSurvey {
            return Err(Error::new(ErrorKind::Retriable, format!("{path} was replaced while it was being checked")));
        }
        self.note_deletion();
        Ok(reply)
    }
}
