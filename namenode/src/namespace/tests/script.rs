//! The commands of a script: `[USER:] VERB ARGUMENT... [FLAG]... [KEY=VALUE]...`.
//!
//! `root` is the superuser and the default. Each user is in a group of their own name; alice and bob are also `staff`.
//! Files have blocks of 100 bytes, datanodes are digits, and the clock advances by one with each command.

use dfs_protocol::acl::{Access, AclEntry};
use dfs_protocol::{Block, Caller, Generation, InodeId, NodeId, Result};
use uuid::Uuid;

use super::rig::Rig;
use super::show;
use crate::namespace::command::*;
use crate::namespace::{AdminState, Reply};

pub const BLOCK_SIZE: u64 = 100;

pub fn caller(user: &str) -> Caller {
    let staff = matches!(user, "alice" | "bob").then(|| "staff".to_owned());
    Caller { user: user.into(), groups: [user.into()].into_iter().chain(staff).collect(), superuser: user == "root" }
}

pub struct Line<'a> {
    pub caller: Caller,
    pub words: Vec<&'a str>,
}

impl<'a> Line<'a> {
    fn parse(text: &'a str) -> Self {
        let (user, rest) = text.split_once(": ").unwrap_or(("root", text));
        Self { caller: caller(user), words: rest.split(' ').collect() }
    }

    pub fn arg(&self, position: usize) -> &'a str {
        self.words.get(position).copied().unwrap_or_default()
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.contains(&flag)
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        self.words.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.text(key).map(|text| text.parse().unwrap())
    }

    fn mode(&self, key: &str) -> Option<u32> {
        self.text(key).map(|text| u32::from_str_radix(text, 8).unwrap())
    }

    fn client(&self) -> Client {
        Client { name: self.text("client").unwrap_or("c1").into(), machine: "host".into() }
    }

    fn nodes(&self) -> Vec<u8> {
        let digits = self.text("nodes").unwrap_or("123").chars().map(|digit| digit.to_digit(10).unwrap());
        pack_nodes(&Vec::from_iter(digits.map(|digit| NodeId(Uuid::from_u128(digit.into())))))
    }
}

impl Rig {
    /// Runs one line, and gives its output.
    pub fn run(&mut self, text: &str) -> String {
        let line = Line::parse(text);
        let output = match show::read(self, &line) {
            Some(output) => output,
            None => self.change(&line).map(|reply| show::reply(&reply)),
        };
        output.unwrap_or_else(|error| format!("{}: {error}", error.kind().java_class().rsplit('.').next().unwrap()))
    }

    /// Runs a line that must not be refused.
    #[track_caller]
    pub fn must(&mut self, text: &str) -> Reply {
        self.change(&Line::parse(text)).unwrap()
    }

    pub fn try_change(&mut self, text: &str) -> Result<Reply> {
        self.change(&Line::parse(text))
    }

    fn change(&mut self, line: &Line) -> Result<Reply> {
        self.time = line.number("time").unwrap_or(self.time + 1);
        if line.arg(0) == "put" {
            return self.put(line);
        }
        let call = line.number("call").map(|call| [&[0; 12][..], &call.to_be_bytes()].concat()).unwrap_or_default();
        self.apply(&Command { call, ..Command::new(&line.caller, self.op(line.arg(0), line), self.time) })
    }

    /// `put PATH len=N` takes the arguments of `create`, and writes a whole file.
    fn put(&mut self, line: &Line) -> Result<Reply> {
        let (mut left, size) = (line.number("len").unwrap_or(0), line.number("size").unwrap_or(BLOCK_SIZE));
        let mut reply = self.apply(&Command::new(&line.caller, self.op("create", line), self.time))?;
        let Reply::Opened(opened) = &reply else { panic!("{reply:?}") };
        let writer = Writer { file: opened.status.id.0, path: line.arg(1).into(), client: line.client().name };
        loop {
            let mut writing = Writing { writer: writer.clone(), last: None };
            if let Reply::Block(given) = &reply {
                writing.last = Some(Block { len: left.min(size), ..given.block }.into());
                left -= left.min(size);
            }
            if left == 0 {
                return self.apply(&Command::new(&line.caller, Op::Complete(writing), self.time)).map(|_| Reply::Done);
            }
            let op = Op::AddBlock(AddBlock { writing, pipeline: line.nodes() });
            reply = self.apply(&Command::new(&line.caller, op, self.time))?;
        }
    }

    /// The file that a line is about: `file=ID`, or else the one at its path.
    fn file_id(&self, line: &Line) -> u64 {
        let found = self.ns.entry(&caller("root"), line.arg(1), Access::NONE).ok().flatten();
        line.number("file").or(found.map(|entry| entry.id().0)).unwrap_or(0)
    }

    /// The file's block at `block=POSITION`, or else its last, with `len=` and `stamp=` changed.
    fn named_block(&self, line: &Line) -> Option<StoredBlock> {
        let blocks = self.ns.tree[self.ns.tree.find(InodeId(self.file_id(line)))?].blocks();
        let block = *line.number("block").map_or(blocks.last(), |position| blocks.get(position as usize))?;
        let stamp = line.number("stamp").map_or(block.stamp, Generation);
        Some(Block { len: line.number("len").unwrap_or(block.len), stamp, ..block }.into())
    }

    fn op(&self, verb: &str, line: &Line) -> Op {
        let (path, second, client) = (line.arg(1).to_owned(), line.arg(2), line.client());
        let (parents, overwrite, surveyed) = (!line.has("flat"), line.has("overwrite"), line.number("surveyed"));
        let (file, last, unmasked) = (self.file_id(line), self.named_block(line), line.mode("unmasked"));
        let writer = Writer { file, path: path.clone(), client: client.name.clone() };
        let writing = Writing { writer: writer.clone(), last };
        let (block, pipeline) = (last.unwrap_or_default(), line.nodes());
        let replicas = Replicas { block, nodes: pipeline.clone() };
        let update = UpdatePipeline { client: client.name.clone(), block, pipeline: pipeline.clone() };
        let replication = line.number("replication").unwrap_or(3) as u32;
        let acl = |change: AclChange, spec: &str| {
            let entries = AclEntry::parse_spec(spec, change != AclChange::RemoveEntries).unwrap();
            let entries = entries.iter().map(Into::into).collect();
            Op::ChangeAcl(ChangeAcl { path: path.clone(), change: change.into(), entries })
        };
        let xattr = |create, replace| {
            let value = line.text("value").unwrap_or_default().repeat(line.number("times").unwrap_or(1) as usize);
            let xattr = XAttr::new(second.parse().unwrap(), value.into());
            Op::ChangeXAttr(ChangeXAttr { path: path.clone(), xattr, create, replace })
        };
        match verb {
            "mkdirs" => Op::Mkdirs(Mkdirs { path, mode: line.mode("mode").unwrap_or(0o755), unmasked, parents }),
            "create" => {
                let (mode, must_exist) = (line.mode("mode").unwrap_or(0o644), line.has("existing"));
                let block_size = line.number("size").unwrap_or(BLOCK_SIZE);
                Op::Create(Create {
                    path,
                    mode,
                    unmasked,
                    parents,
                    client,
                    overwrite,
                    must_exist,
                    replication,
                    block_size,
                })
            }
            "add" => Op::AddBlock(AddBlock { writing, pipeline }),
            "complete" => Op::Complete(writing),
            "abandon" => Op::AbandonBlock(writing),
            "fsync" => Op::Fsync(Fsync { writer, length: block.len }),
            "newstamp" => Op::NewStamp(update),
            "pipeline" => Op::UpdatePipeline(update),
            "append" => Op::Append(Append { path, client, new_block: line.has("newblock"), replicas: Some(replicas) }),
            "truncate" => {
                Op::Truncate(Truncate { path, client, length: second.parse().unwrap(), replicas: Some(replicas) })
            }
            "concat" => {
                Op::Concat(Concat { target: path, sources: second.split_terminator(',').map(Into::into).collect() })
            }
            "rename" | "rename2" => {
                let (classic, to_trash) = (verb == "rename", line.has("trash"));
                Op::Rename(Rename { source: path, target: second.into(), classic, overwrite, to_trash, surveyed })
            }
            "delete" => Op::Delete(Delete { path, recursive: line.has("recursive"), surveyed }),
            "recover" => Op::BeginRecovery(BeginRecovery { file, holder: client.name }),
            "recovered" => Op::FinishRecovery(FinishRecovery { file, recovered: replicas }),
            "chmod" => Op::SetMode(SetMode { path, mode: u32::from_str_radix(second, 8).unwrap() }),
            "chown" => {
                let [owner, group] = ["owner", "group"].map(|key| line.text(key).map(Into::into));
                Op::SetOwner(SetOwner { path, owner, group })
            }
            "touch" => {
                Op::SetTimes(SetTimes { path, modified: line.number("modified"), accessed: line.number("accessed") })
            }
            "setrep" => Op::SetReplication(SetReplication { path, replication }),
            "setacl" => acl(AclChange::Set, second),
            "addacl" => acl(AclChange::Modify, second),
            "dropacl" => acl(AclChange::RemoveEntries, second),
            "dropdefault" => acl(AclChange::RemoveDefault, ""),
            "setx" => xattr(!line.has("replace"), !line.has("create")),
            "dropx" => xattr(false, false),
            "tidy" => {
                let read = line.number("previously").map(|previously| Accessed { file, previously, time: self.time });
                Op::Tidy(Tidy { accessed: read.into_iter().collect() })
            }
            "lead" => Op::Lead(Lead { owner: line.caller.user.clone(), group: "supergroup".into() }),
            "retire" => Op::SetAdminState(SetAdminState { node: pipeline, state: AdminState::Decommissioning.into() }),
            "employ" => Op::SetAdminState(SetAdminState { node: pipeline, state: AdminState::InService.into() }),
            _ => panic!("{verb} is no command"),
        }
    }
}
