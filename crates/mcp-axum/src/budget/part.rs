//! The parts of a reply, as they are cut and stored.

use mcp_axum_protocol::Content;
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// A part, without its stretch of the text.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Part {
    pub(super) form: Form,
    pub(super) length: usize,
    pub(super) open: String,
    pub(super) close: String,
    /// How many values, one inside the other, go on from the part before.
    pub(super) depth: usize,
    /// The path of the outermost list that goes on from the part before.
    pub(super) list: String,
    /// Says where it ends.
    pub(super) end: String,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Form {
    #[default]
    Text,
    Json,
    /// A piece of the JSON's text, as a string.
    Quoted,
    /// A whole embedded resource, as the JSON of its block.
    File,
}

impl Form {
    /// The block that shows a part of this form. The text before a file may be empty.
    pub(super) fn block(self, text: String) -> Result<Option<Content>, Error> {
        match self {
            Self::File => serde_json::from_str(&text).map_err(Error::internal),
            _ => Ok((!text.is_empty()).then(|| Content::text(text))),
        }
    }
}

impl Part {
    /// `stretch` is that of the parts from this one to `last`.
    pub(super) fn through(&self, last: &Self, stretch: &str) -> String {
        let is_between_entries = self.open.ends_with(['[', '{']);
        let entries = stretch.strip_prefix(',').filter(|_| is_between_entries);
        [&self.open, entries.unwrap_or(stretch), &last.close].concat()
    }
}

/// A reply's text, and the parts that it is cut into.
#[derive(Default)]
pub(super) struct CutReply {
    pub(super) text: String,
    pub(super) parts: Vec<Part>,
}
