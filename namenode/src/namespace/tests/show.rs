//! The commands of a script that only read, and the text of replies.

use dfs_protocol::acl::{Access, symbolic_mode};
use dfs_protocol::{NodeId, Result};

use super::rig::Rig;
use super::script::Line;
use crate::namespace::{Entry, Listing, Reply, Summary, WriterBlock};

/// `None` if the line is a change.
pub fn read(rig: &Rig, line: &Line) -> Option<Result<String>> {
    let (ns, caller, path) = (&rig.ns, &line.caller, line.arg(1));
    let describe_or_none = |entry: Option<Entry>| entry.map_or("none".into(), |entry| describe(entry, line));
    Some(match line.arg(0) {
        "stat" => ns.stat(caller, path).map(describe_or_none),
        "access" => ns.entry(caller, path, line.arg(2).parse::<Access>().unwrap()).map(|_| "allowed".into()),
        "ls" => ns.list(caller, path, line.text("after").unwrap_or_default().as_bytes(), false).map(|it| match it {
            Some(Listing::Directory { page, .. }) => lines(page.into_iter().map(|entry| describe(entry, line))),
            Some(Listing::File(file)) => describe(file, line),
            None => "none".into(),
        }),
        "tree" => walk(rig, line, |entry| describe(entry, line)).map(lines),
        "count" => {
            let mut summary = Summary::default();
            walk(rig, line, |entry| summary.add(entry)).map(|_| format!("{summary:?}"))
        }
        "getx" => {
            let names = Vec::from_iter(line.words[2..].iter().map(|name| name.parse().unwrap()));
            let pair = |(name, value): (_, &[u8])| format!("{name}={}", value[..value.len().min(20)].escape_ascii());
            ns.xattrs(caller, path, &names).map(|xattrs| lines(xattrs.into_iter().map(pair)))
        }
        _ => return None,
    })
}

fn walk<T>(rig: &Rig, line: &Line, mut each: impl FnMut(Entry) -> T) -> Result<Vec<T>> {
    let (mut walk, mut found) = (rig.ns.walk(&line.caller, line.arg(1))?, Vec::new());
    while !rig.ns.resume(&mut walk, |entry| found.push(each(entry)))? {}
    Ok(found)
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(lines).join("\n")
}

fn describe(entry: Entry, line: &Line) -> String {
    let (status, it) = (entry.status(), entry.attributes());
    let kind = if entry.is_directory() { 'd' } else { '-' };
    let mut words = vec![format!("{kind}{} {}:{} {}", symbolic_mode(it.mode), it.owner, it.group, entry.path())];
    words.extend(it.acl.iter().map(ToString::to_string));
    words.extend(entry.blocks().iter().map(|block| format!("{block}:{}", block.len)));
    words.extend(entry.lease().map(|lease| format!("held by {}", lease.holder)));
    words.extend(entry.pipeline().map(|pipeline| format!("on {}", nodes(pipeline))));
    if line.has("long") {
        let (id, modified, accessed) = (status.id, status.modified, status.accessed);
        words.push(format!("id={id} modified={modified} accessed={accessed} replication={}", it.replication));
    }
    words.join(" ")
}

fn nodes(nodes: &[NodeId]) -> String {
    nodes.iter().map(|node| node.0.as_u128().to_string()).collect()
}

pub fn reply(reply: &Reply) -> String {
    let block = |WriterBlock { block, offset, pipeline }: &WriterBlock| {
        format!("{block}:{} at {offset} on [{}]", block.len, nodes(pipeline))
    };
    match reply {
        Reply::Done | Reply::Flag(true) => String::new(),
        Reply::Flag(false) => "false".into(),
        Reply::Opened(opened) => {
            let last = opened.last.as_ref().map(|last| format!(", last {}", block(last)));
            format!("opened {}{}", opened.status.id, last.unwrap_or_default())
        }
        Reply::Block(given) => block(given),
        Reply::Stamp(stamp) => format!("stamp {stamp}"),
        Reply::Recover(it) => {
            let len = it.truncate_to.map_or(format!("at least {}", it.min_len), |len| format!("exactly {len}"));
            format!("recover {} on [{}] to stamp {} and {len} bytes", it.block, nodes(&it.pipeline), it.new_stamp)
        }
        Reply::NeedsSurvey => "needs a survey".into(),
        Reply::NeedsReplicas(block) => format!("needs the replicas of {block}"),
    }
}
