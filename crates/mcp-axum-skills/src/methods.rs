//! The extension's methods. A caller sees only the files that it may read as resources.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use mcp_axum::{Catalogue, Error, McpExtension, Principal};
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::library::Library;
use crate::tree::within;

const INVALID_PARAMS: i32 = -32602;

/// A page ends with the entry that takes it past this.
const PAGE_BYTES: usize = 256 << 10;

#[derive(Deserialize, JsonSchema)]
struct ListParams {
    cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct UriParams {
    uri: String,
}

pub(crate) fn extension() -> McpExtension<Arc<Library>> {
    McpExtension::new("io.modelcontextprotocol/skills")
        .setting("directoryRead", true)
        // The methods only read, and check each skill's own scopes.
        .read_only()
        .any_signed_in_caller()
        .method("skills/list", list)
        .method("skills/get", get)
        .method("resources/directory/read", read_directory)
}

/// A cursor is the last URI of its page, so it holds on any instance.
async fn list(
    State(library): State<Arc<Library>>,
    catalogue: Catalogue,
    who: Option<Principal>,
    Json(ListParams { cursor }): Json<ListParams>,
) -> Result<Json<Value>, Error> {
    // Some clients send an empty cursor for the first page.
    let after = cursor.unwrap_or_default();
    if !after.is_empty() && !after.starts_with("skill://") {
        let message = "the cursor is not one that this list gave out";
        return Err(Error::rpc(INVALID_PARAMS, message));
    }
    let rest = library.entries.range((Excluded(after), Unbounded));
    let readable = rest.filter(|(uri, _)| catalogue.authorize_resource(uri, who.as_ref()).is_ok());
    let (mut page, mut bytes, mut result) = (Vec::<&Value>::new(), 0, json!({}));
    for (_, entry) in readable {
        if let Some(last) = page.last().filter(|_| bytes >= PAGE_BYTES) {
            result["nextCursor"] = last["uri"].clone();
            break;
        }
        page.push(&entry.json);
        bytes += entry.bytes;
    }
    result["skills"] = page.into_iter().cloned().collect();
    Ok(uncached(result))
}

async fn get(
    State(library): State<Arc<Library>>,
    catalogue: Catalogue,
    who: Option<Principal>,
    Json(UriParams { uri }): Json<UriParams>,
) -> Result<Json<Value>, Error> {
    let absent = || unknown("no skill has its `SKILL.md` at this URI", &uri);
    let entry = library.entries.get(&uri).ok_or_else(absent)?;
    let allowed = catalogue.authorize_resource(&uri, who.as_ref());
    allowed.map_err(|refusal| visible_refusal(refusal).unwrap_or_else(absent))?;
    Ok(uncached(json!({"skill": entry.json})))
}

/// A directory exists for a caller who can read a file in it. It is always one page.
async fn read_directory(
    State(library): State<Arc<Library>>,
    catalogue: Catalogue,
    who: Option<Principal>,
    Json(UriParams { uri }): Json<UriParams>,
) -> Result<Json<Value>, Error> {
    let folder = uri.trim_end_matches('/');
    let (mut children, mut refused) = (BTreeMap::new(), None);
    for (file_uri, file) in within(&library.files, folder) {
        let rest = &file_uri[folder.len() + 1..];
        let child = rest.split('/').next().unwrap_or(rest);
        // An empty name is the second slash of `skill://`.
        if child.is_empty() || children.contains_key(child) {
            continue;
        }
        if let Err(refusal) = catalogue.authorize_resource(file_uri, who.as_ref()) {
            refused = refused.or(visible_refusal(refusal));
        } else if child == rest {
            children.insert(child, file.in_directory());
        } else {
            children.insert(child, subdirectory(folder, child));
        }
    }
    if children.is_empty() {
        return Err(refused.unwrap_or_else(|| unknown("no directory is at this URI", &uri)));
    }
    let children: Value = children.into_values().collect();
    Ok(uncached(json!({"resources": children})))
}

fn subdirectory(parent: &str, child: &str) -> Value {
    json!({
        "uri": format!("{parent}/{child}"),
        "name": percent_decode_str(child).decode_utf8_lossy(),
        "mimeType": "inode/directory",
    })
}

/// The refusal, unless the file is hidden: that must look the same as one that does not exist.
fn visible_refusal(refusal: Error) -> Option<Error> {
    (refusal.code() != INVALID_PARAMS).then_some(refusal)
}

fn unknown(message: &str, uri: &str) -> Error {
    Error::rpc(INVALID_PARAMS, message).with_data(json!({"uri": uri}))
}

fn uncached(mut result: Value) -> Json<Value> {
    result["ttlMs"] = 0.into();
    result["cacheScope"] = "private".into();
    Json(result)
}
