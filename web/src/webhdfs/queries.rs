//! The operations that only look.

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use dfs_client::{FileSystem, Page};
use dfs_protocol::xattr::Encoding;
use dfs_protocol::{Error, Result};
use futures_util::stream;
use serde_json::{Value, json};

use super::call::{Call, missing};
use super::json;

pub(super) async fn answer(call: &Call) -> Result<Response> {
    let Call { fs, path, params, .. } = call;
    let answer = match call.op.as_str() {
        "GETFILESTATUS" | "GETFILELINKSTATUS" => json!({ "FileStatus": json::status(&fs.status(path).await?, path) }),
        "LISTSTATUS" => return list(fs.clone(), path.clone()).await,
        "LISTSTATUS_BATCH" => {
            let page = fs.list_page(path, params.get("startafter").unwrap_or_default()).await?;
            let entries: Vec<_> = page.entries.iter().map(|entry| json::status(entry, path)).collect();
            json!({ "DirectoryListing": {
                "partialListing": { "FileStatuses": { "FileStatus": entries }}, "remainingEntries": page.remaining,
            }})
        }
        "GETCONTENTSUMMARY" => json::content_summary(&fs.content_summary(path).await?),
        "GETQUOTAUSAGE" => json::quota_usage(&fs.content_summary(path).await?),
        "GETFILECHECKSUM" => json::checksum(&fs.checksum(path).await?),
        "GETFILEBLOCKLOCATIONS" => {
            let (offset, len) = (params.value("offset")?.unwrap_or(0), params.value("length")?.unwrap_or(u64::MAX));
            let blocks = fs.block_locations(path, offset, len).await?;
            json!({ "BlockLocations": { "BlockLocation": Value::from_iter(blocks.iter().map(json::block_location)) }})
        }
        "CHECKACCESS" => {
            let access = params.value("fsaction")?.ok_or_else(|| missing("fsaction"))?;
            return fs.check_access(path, access).await.map(IntoResponse::into_response);
        }
        "GETACLSTATUS" => json::acl_status(&fs.acl_status(path).await?),
        "GETXATTRS" => {
            let encoding: Encoding = params.value("encoding")?.unwrap_or_default();
            let found = fs.xattrs(path, &params.all("xattr.name").collect::<Vec<_>>()).await?;
            let shown = found.iter().map(
                |(name, value)| json!({ "name": name, "value": String::from_utf8_lossy(&encoding.encode(value)) }),
            );
            json!({ "XAttrs": Value::from_iter(shown) })
        }
        // Hadoop puts the list inside a string.
        "LISTXATTRS" => json!({ "XAttrNames": serde_json::to_string(&fs.list_xattrs(path).await?)? }),
        "GETHOMEDIRECTORY" => json!({ "Path": fs.home_directory() }),
        "GETTRASHROOT" => json!({ "Path": fs.trash_root() }),
        "GETTRASHROOTS" => {
            let roots = fs.trash_roots(params.flag("allusers", false)?).await?;
            json!({ "Paths": Value::from_iter(roots.iter().map(json::trash_root)) })
        }
        "GETSERVERDEFAULTS" => json::server_defaults(&fs.server_defaults().await?),
        "GETSTATUS" => {
            let space = fs.capacity().await?;
            json!({ "FsStatus": { "capacity": space.total, "used": space.used, "remaining": space.remaining }})
        }
        // What Hadoop says when it has no tokens to give.
        "GETDELEGATIONTOKEN" => json!({ "Token": null }),
        _ => return Err(call.unknown()),
    };
    Ok(Json(answer).into_response())
}

/// Streams a listing a page at a time. A failure after the first page breaks the connection.
async fn list(fs: FileSystem, path: String) -> Result<Response> {
    let first = fs.list_page(&path, "").await?;
    let (text, after) = render(br#"{"FileStatuses":{"FileStatus":["#.into(), &first, &path)?;
    let rest = stream::try_unfold((fs, path, after), async |(fs, path, after)| {
        let Some(after) = after else { return Ok::<_, Error>(None) };
        let (text, after) = render(Vec::new(), &fs.list_page(&path, &after).await?, &path)?;
        Ok(Some((text, (fs, path, after))))
    });
    let body = match first.remaining {
        0 => Body::from(text),
        _ => Body::from_stream(stream::StreamExt::chain(stream::iter([Ok(text)]), rest)),
    };
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
}

/// Adds a page to `text`, and the end of the listing if it is the last. Otherwise says where the next page starts.
fn render(mut text: Vec<u8>, page: &Page, path: &str) -> Result<(Vec<u8>, Option<String>)> {
    for entry in &page.entries {
        if text.last() != Some(&b'[') {
            text.push(b',');
        }
        serde_json::to_writer(&mut text, &json::status(entry, path))?;
    }
    let after = page.entries.last().filter(|_| page.remaining > 0).map(|last| last.name().to_owned());
    if after.is_none() {
        text.extend(b"]}}");
    }
    Ok((text, after))
}
