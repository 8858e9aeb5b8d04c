//! The part of the tools that a client picks in the URL.

use percent_encoding::percent_decode_str;

use super::Entry;
use crate::config::{Kind, Role};
use crate::error::Error;
use crate::schema::fold;

const MOST_TOOLSETS: usize = 64;

/// A request extension, where the URL narrows the tools.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    read_only: bool,
    /// In lower case. With none, a tool needs to be in no toolset.
    pub(super) toolsets: Vec<String>,
}

enum Parameter {
    Toolsets,
    ReadOnly,
}

fn decoded(text: &str) -> String {
    let text = text.replace('+', " ");
    let text = percent_decode_str(&text).decode_utf8_lossy();
    text.trim().to_lowercase()
}

/// Each with its value, and with the pair as it was written.
fn parameters(query: &str) -> impl Iterator<Item = (Parameter, String, &str)> {
    query.split('&').filter_map(|pair| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let parameter = match &*fold(decoded(name).trim_end_matches("[]")) {
            "toolsets" | "toolset" => Parameter::Toolsets,
            "readonly" => Parameter::ReadOnly,
            _ => return None,
        };
        Some((parameter, decoded(value), pair))
    })
}

impl Selection {
    pub(crate) fn all() -> &'static Self {
        static ALL: Selection = Selection {
            read_only: false,
            toolsets: Vec::new(),
        };
        &ALL
    }

    pub(crate) fn parse(query: &str) -> Result<Self, Error> {
        let (mut selection, mut names_toolsets) = (Self::default(), false);
        for (parameter, value, _) in parameters(query) {
            match (parameter, &*value) {
                (Parameter::ReadOnly, "" | "true" | "1" | "yes" | "on") => {
                    selection.read_only = true
                }
                (Parameter::ReadOnly, "false" | "0" | "no" | "off") => {}
                (Parameter::ReadOnly, _) => {
                    return Err(Error::bad_params(format!(
                        "`read_only` in the URL must be `true` or `false`, not `{value:.64}`"
                    )));
                }
                (Parameter::Toolsets, names) => {
                    names_toolsets = true;
                    let names = names.split([',', ' ']).filter(|name| !name.is_empty());
                    let names = names.take(MOST_TOOLSETS + 1).map(str::to_owned);
                    selection.toolsets.extend(names);
                }
            }
        }
        if names_toolsets && !(1..=MOST_TOOLSETS).contains(&selection.toolsets.len()) {
            return Err(Error::bad_params(format!(
                "`toolsets` in the URL must have 1 to {MOST_TOOLSETS} names, with commas between them"
            )));
        }
        Ok(selection)
    }

    /// The pairs of `query` that make a selection, as they were written.
    pub(crate) fn pairs_in(query: &str) -> impl Iterator<Item = &str> {
        parameters(query).map(|(.., pair)| pair)
    }

    pub(crate) fn narrows(&self) -> bool {
        self.read_only || self.names_toolsets()
    }

    pub(crate) fn names_toolsets(&self) -> bool {
        !self.toolsets.is_empty()
    }

    pub(super) fn includes(&self, entry: &Entry) -> bool {
        let spec = &entry.spec;
        if !self.narrows() || spec.kind != Kind::Tool {
            return true;
        }
        let is_picked = !self.names_toolsets()
            || spec.role != Role::Plain
            || spec
                .toolsets
                .iter()
                .any(|name| self.toolsets.contains(name));
        is_picked && (entry.read_only || !self.read_only)
    }
}
