use std::borrow::Cow;

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Who speaks a message, or whom content is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// The person.
    User,
    /// The model.
    Assistant,
}

/// One block of a tool result or a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Content {
    #[serde(flatten)]
    block: Block,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    annotations: Option<Box<Annotations>>,
    #[serde(rename = "_meta", default, skip_serializing_if = "Map::is_empty")]
    meta: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum Block {
    Text {
        text: String,
    },
    Image {
        data: String,
        mime_type: String,
    },
    Audio {
        data: String,
        mime_type: String,
    },
    ResourceLink {
        uri: String,
        name: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mime_type: Option<String>,
    },
    Resource {
        resource: Box<ResourceContents>,
    },
}

impl Content {
    fn new(block: Block) -> Self {
        Self {
            block,
            annotations: None,
            meta: Map::new(),
        }
    }

    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Block::Text { text: text.into() })
    }

    /// An image, from its raw bytes.
    pub fn image(bytes: impl AsRef<[u8]>, mime_type: impl Into<String>) -> Self {
        Self::new(Block::Image {
            data: BASE64.encode(bytes.as_ref()),
            mime_type: mime_type.into(),
        })
    }

    /// Audio, from its raw bytes.
    pub fn audio(bytes: impl AsRef<[u8]>, mime_type: impl Into<String>) -> Self {
        Self::new(Block::Audio {
            data: BASE64.encode(bytes.as_ref()),
            mime_type: mime_type.into(),
        })
    }

    /// A link to a resource that the client can read.
    pub fn link(uri: impl Into<String>, name: impl Into<String>, mime_type: Option<&str>) -> Self {
        Self::new(Block::ResourceLink {
            uri: uri.into(),
            name: name.into(),
            mime_type: mime_type.map(str::to_owned),
        })
    }

    /// A resource with its contents in place.
    pub fn resource(uri: impl Into<String>, contents: ResourceContents) -> Self {
        Self::new(Block::Resource {
            resource: Box::new(contents.uri(uri)),
        })
    }

    /// Says whom the block is for and how much it matters.
    #[must_use]
    pub fn annotations(mut self, annotations: Annotations) -> Self {
        self.annotations = Some(Box::new(annotations));
        self
    }

    /// Adds an entry to the block's `_meta`.
    #[must_use]
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.meta.insert(key.into(), value.into());
        self
    }

    /// The text, if this is a text block.
    pub fn as_text(&self) -> Option<&str> {
        match &self.block {
            Block::Text { text } => Some(text),
            _ => None,
        }
    }

    /// The contents, if this is an embedded resource.
    pub fn as_resource(&self) -> Option<&ResourceContents> {
        match &self.block {
            Block::Resource { resource } => Some(resource),
            _ => None,
        }
    }

    /// The text of a text block that has no annotations and no `_meta`.
    pub fn as_bare_text(&self) -> Option<&str> {
        self.as_text()
            .filter(|_| self.annotations.is_none() && self.meta.is_empty())
    }
}

/// The contents of a resource. Its URI and media type default to those of the resource read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceContents {
    uri: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
    #[serde(flatten)]
    data: Data,
    #[serde(rename = "_meta", default, skip_serializing_if = "Map::is_empty")]
    meta: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Data {
    Text(String),
    Blob(String),
}

impl ResourceContents {
    fn new(data: Data) -> Self {
        Self {
            uri: String::new(),
            mime_type: None,
            data,
            meta: Map::new(),
        }
    }

    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Data::Text(text.into()))
    }

    /// Raw bytes.
    pub fn blob(bytes: impl AsRef<[u8]>) -> Self {
        Self::new(Data::Blob(BASE64.encode(bytes.as_ref())))
    }

    /// The text, or the base64 of the bytes.
    pub fn as_written(&self) -> &str {
        let (Data::Text(written) | Data::Blob(written)) = &self.data;
        written
    }

    /// The text, or the bytes if they are text in UTF-8.
    pub fn to_text(&self) -> Option<Cow<'_, str>> {
        let base64 = match &self.data {
            Data::Text(text) => return Some(text.into()),
            Data::Blob(base64) => base64,
        };
        let text = String::from_utf8(BASE64.decode(base64.as_bytes()).ok()?).ok()?;
        let is_binary =
            text.contains(|it: char| it.is_control() && !it.is_whitespace() && it != '\u{1b}');
        (!is_binary).then(|| text.into())
    }

    /// The media type, if it is set.
    pub fn media_type(&self) -> Option<&str> {
        self.mime_type.as_deref()
    }

    /// Sets the URI.
    #[must_use]
    pub fn uri(mut self, uri: impl Into<String>) -> Self {
        self.uri = uri.into();
        self
    }

    /// Sets the media type.
    #[must_use]
    pub fn mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.mime_type = Some(mime_type.into());
        self
    }

    /// Adds an entry to the contents' `_meta`.
    #[must_use]
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.meta.insert(key.into(), value.into());
        self
    }

    /// Removes every entry of the contents' `_meta`.
    pub fn clear_meta(&mut self) {
        self.meta.clear();
    }

    /// Fills in the URI and the media type where they are not set.
    pub fn fill_in(&mut self, uri: &str, mime_type: Option<&str>) {
        if self.uri.is_empty() {
            uri.clone_into(&mut self.uri);
        }
        if self.mime_type.is_none() {
            self.mime_type = mime_type.map(str::to_owned);
        }
    }

    /// Adds an entry to `_meta` unless it has that key.
    pub fn fill_in_meta(&mut self, key: &str, value: &Value) {
        self.meta.entry(key).or_insert_with(|| value.clone());
    }
}

/// Hints on how a client should use a content block or a resource.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Annotations {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    audience: Vec<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_modified: Option<String>,
}

impl Annotations {
    /// Adds a role that the content is for.
    #[must_use]
    pub fn audience(mut self, role: Role) -> Self {
        self.audience.push(role);
        self
    }

    /// Sets the importance, from 0 (optional) to 1 (required). Other values are clamped.
    #[must_use]
    pub fn priority(mut self, priority: f64) -> Self {
        self.priority = (!priority.is_nan()).then(|| priority.clamp(0.0, 1.0));
        self
    }

    /// Sets the time of the last change, in ISO 8601.
    #[must_use]
    pub fn last_modified(mut self, time: impl Into<String>) -> Self {
        self.last_modified = Some(time.into());
        self
    }
}

/// An icon for a server, tool, resource or prompt.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Icon {
    src: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sizes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    theme: Option<&'static str>,
}

impl Icon {
    /// An icon at an `https:` or `data:` URI.
    pub fn new(src: impl Into<String>) -> Self {
        Self {
            src: src.into(),
            mime_type: None,
            sizes: Vec::new(),
            theme: None,
        }
    }

    /// Sets the media type.
    #[must_use]
    pub fn mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.mime_type = Some(mime_type.into());
        self
    }

    /// Adds a size that the icon suits, such as `48x48` or `any`.
    #[must_use]
    pub fn size(mut self, size: impl Into<String>) -> Self {
        self.sizes.push(size.into());
        self
    }

    /// Marks the icon as drawn for a light background.
    #[must_use]
    pub fn light_theme(mut self) -> Self {
        self.theme = Some("light");
        self
    }

    /// Marks the icon as drawn for a dark background.
    #[must_use]
    pub fn dark_theme(mut self) -> Self {
        self.theme = Some("dark");
        self
    }
}
