//! One file of a skill, as it is served.

use std::future::ready;
use std::sync::Arc;

use data_encoding::HEXLOWER;
use mcp_axum::{Resource, ResourceContents};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub(crate) struct File {
    pub(crate) uri: String,
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    media_type: &'static str,
    size: usize,
    digest: String,
    contents: Arc<ResourceContents>,
}

pub(crate) fn uri_of(path: &str) -> String {
    format!("skill://{}", utf8_percent_encode(path, ESCAPED))
}

impl File {
    /// The bytes go out unchanged, with any byte order mark, since hosts check their digest.
    pub(crate) fn new(path: &str, bytes: &[u8]) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path);
        let text = str::from_utf8(bytes).ok().filter(|it| !it.contains('\0'));
        let unknown = text.map_or("application/octet-stream", |_| "text/plain");
        Self {
            uri: uri_of(path),
            name: name.to_owned(),
            description: None,
            media_type: media_type(name).unwrap_or(unknown),
            size: bytes.len(),
            digest: format!("sha256:{}", HEXLOWER.encode(&Sha256::digest(bytes))),
            contents: Arc::new(
                text.map_or_else(|| ResourceContents::blob(bytes), ResourceContents::text),
            ),
        }
    }

    pub(crate) fn in_manifest(&self) -> Value {
        json!({"uri": self.uri, "digest": self.digest, "size": self.size})
    }

    pub(crate) fn in_directory(&self) -> Value {
        let mut entry = json!({
            "uri": self.uri,
            "name": self.name,
            "mimeType": self.media_type,
            "size": self.size,
        });
        if let Some(description) = &self.description {
            entry["description"] = description.as_str().into();
        }
        entry
    }

    pub(crate) fn resource<S: Clone + Send + Sync + 'static>(&self) -> Resource<S> {
        let contents = self.contents.clone();
        let read = move || ready(ResourceContents::clone(&contents));
        let resource = Resource::new(&self.uri, &self.name, read)
            .mime_type(self.media_type)
            .size(self.size as u64)
            // What a manifest lists must be readable. In JSON a byte takes at most six.
            .result_size(6 * self.size + (1 << 20));
        (self.description.iter()).fold(resource, Resource::description)
    }
}

fn media_type(name: &str) -> Option<&'static str> {
    let (_, extension) = name.rsplit_once('.')?;
    Some(match extension.to_ascii_lowercase().as_str() {
        "md" | "markdown" => "text/markdown",
        "html" | "htm" => "text/html",
        "css" => "text/css",
        "csv" => "text/csv",
        "js" | "mjs" | "cjs" => "text/javascript",
        "py" => "text/x-python",
        "sh" => "text/x-shellscript",
        "json" => "application/json",
        "yaml" | "yml" => "application/yaml",
        "toml" => "application/toml",
        "xml" | "xsd" => "application/xml",
        "pdf" => "application/pdf",
        "zip" => "application/zip",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "svg" => "image/svg+xml",
        _ => return None,
    })
}
