//! The operations that change the namespace and carry no data.

use axum::Json;
use axum::response::{IntoResponse, Response};
use dfs_client::{AclEntry, XAttrMode};
use dfs_protocol::Result;
use dfs_protocol::proto::{FsPermission, MkdirsRequest};
use dfs_protocol::xattr::decode_value;
use serde_json::json;

use super::call::{Call, invalid, missing};

pub(super) async fn apply(call: &Call) -> Result<Response> {
    let Call { fs, path, params, .. } = call;
    let acl = |with_access| AclEntry::parse_spec(params.require("aclspec")?, with_access);
    match (call.method.as_str(), call.op.as_str()) {
        ("PUT", "MKDIRS") => return mkdirs(call).await.map(boolean),
        ("PUT", "RENAME") => {
            let to = absolute("destination", params.require("destination")?)?;
            match params.words("renameoptions", &["NONE", "OVERWRITE", "TO_TRASH"])? {
                options if options.is_empty() => return fs.rename_classic(path, to).await.map(boolean),
                options if options.contains(&"OVERWRITE") => fs.rename_overwrite(path, to).await?,
                _ => fs.rename(path, to).await?,
            }
        }
        ("DELETE", "DELETE") => return fs.delete(path, params.flag("recursive", false)?).await.map(boolean),
        ("POST", "TRUNCATE") => {
            let len = params.value("newlength")?.ok_or_else(|| missing("newlength"))?;
            return fs.truncate(path, len).await.map(boolean);
        }
        ("POST", "CONCAT") => {
            let sources = params.require("sources")?.split(',').map(|source| absolute("sources", source));
            fs.concat(path, &sources.collect::<Result<Vec<_>>>()?).await?;
        }
        ("PUT", "SETREPLICATION") => {
            let replication = params.value("replication")?.unwrap_or(fs.server_defaults().await?.replication);
            return fs.set_replication(path, replication).await.map(boolean);
        }
        ("PUT", "SETOWNER") => fs.set_owner(path, params.get("owner"), params.get("group")).await?,
        ("PUT", "SETPERMISSION") => fs.set_permission(path, params.mode("permission")?.unwrap_or(0o755)).await?,
        ("PUT", "SETTIMES") => {
            let time = |name| if params.get(name) == Some("-1") { Ok(None) } else { params.value(name) };
            fs.set_times(path, time("modificationtime")?, time("accesstime")?).await?;
        }
        ("PUT", "SETACL") => fs.set_acl(path, &acl(true)?).await?,
        ("PUT", "MODIFYACLENTRIES") => fs.modify_acl_entries(path, &acl(true)?).await?,
        ("PUT", "REMOVEACLENTRIES") => fs.remove_acl_entries(path, &acl(false)?).await?,
        ("PUT", "REMOVEDEFAULTACL") => fs.remove_default_acl(path).await?,
        ("PUT", "REMOVEACL") => fs.remove_acl(path).await?,
        ("PUT", "SETXATTR") => {
            let mode = match params.words("flag", &["CREATE", "REPLACE"])?[..] {
                ["CREATE"] => XAttrMode::Create,
                ["REPLACE"] => XAttrMode::Replace,
                _ => XAttrMode::Either,
            };
            let value = decode_value(params.get("xattr.value").unwrap_or_default())?;
            fs.set_xattr(path, params.require("xattr.name")?, &value, mode).await?;
        }
        ("PUT", "REMOVEXATTR") => fs.remove_xattr(path, params.require("xattr.name")?).await?,
        _ => return Err(call.unknown()),
    }
    Ok(().into_response())
}

async fn mkdirs(Call { fs, path, params, .. }: &Call) -> Result<bool> {
    let (masked, unmasked) = (params.mode("permission")?, params.mode("unmaskedpermission")?);
    let request = MkdirsRequest {
        src: path.clone(),
        masked: FsPermission { perm: masked.unwrap_or(0o777 & !fs.umask()).into() },
        unmasked: Some(FsPermission { perm: unmasked.or(masked).unwrap_or(0o777).into() }),
        create_parent: true,
    };
    Ok(fs.call(&request).await?.result)
}

fn boolean(outcome: bool) -> Response {
    Json(json!({ "boolean": outcome })).into_response()
}

fn absolute<'a>(name: &str, path: &'a str) -> Result<&'a str> {
    if path.starts_with('/') {
        Ok(path)
    } else {
        Err(invalid(name, format_args!("\"{path}\" is not an absolute path")))
    }
}
