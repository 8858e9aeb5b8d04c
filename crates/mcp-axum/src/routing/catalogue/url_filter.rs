//! Reads `?toolsets=` and `?read_only=`, by which a client picks groups of tools or read-only ones.

use percent_encoding::percent_decode_str;

use super::Entry;
use crate::config::{Kind, SearchRole};
use crate::error::Error;
use crate::schema::fold;

const MOST_GROUPS: usize = 64;

/// A request extension, where the URL narrows the tools.
#[derive(Debug, Clone, Default)]
pub(crate) struct UrlFilter {
    read_only: bool,
    /// In lower case. If it is empty, tools are not filtered by group.
    pub(super) groups: Vec<String>,
}

enum Parameter {
    Groups,
    ReadOnly,
}

fn decoded(text: &str) -> String {
    let text = text.replace('+', " ");
    let text = percent_decode_str(&text).decode_utf8_lossy();
    text.trim().to_lowercase()
}

/// The filter's parameters in `query`, each with its value and with the pair as it was written.
fn parameters(query: &str) -> impl Iterator<Item = (Parameter, String, &str)> {
    query.split('&').filter_map(|pair| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let parameter = match &*fold(decoded(name).trim_end_matches("[]")) {
            "toolsets" | "toolset" => Parameter::Groups,
            "readonly" => Parameter::ReadOnly,
            _ => return None,
        };
        Some((parameter, decoded(value), pair))
    })
}

impl UrlFilter {
    pub(crate) fn all() -> &'static Self {
        static ALL: UrlFilter = UrlFilter {
            read_only: false,
            groups: Vec::new(),
        };
        &ALL
    }

    pub(crate) fn parse(query: &str) -> Result<Self, Error> {
        let (mut filter, mut names_groups) = (Self::default(), false);
        for (parameter, value, _) in parameters(query) {
            match (parameter, &*value) {
                (Parameter::ReadOnly, "" | "true" | "1" | "yes" | "on") => filter.read_only = true,
                (Parameter::ReadOnly, "false" | "0" | "no" | "off") => {}
                (Parameter::ReadOnly, _) => {
                    return Err(Error::bad_params(format!(
                        "`read_only` in the URL must be `true` or `false`, not `{value:.64}`"
                    )));
                }
                (Parameter::Groups, names) => {
                    names_groups = true;
                    let names = names.split([',', ' ']).filter(|name| !name.is_empty());
                    let names = names.take(MOST_GROUPS + 1).map(str::to_owned);
                    filter.groups.extend(names);
                }
            }
        }
        if names_groups && !(1..=MOST_GROUPS).contains(&filter.groups.len()) {
            return Err(Error::bad_params(format!(
                "`toolsets` in the URL must have 1 to {MOST_GROUPS} names, with commas between them"
            )));
        }
        Ok(filter)
    }

    /// The pairs of `query` that make a filter, as they were written.
    pub(crate) fn pairs_in(query: &str) -> impl Iterator<Item = &str> {
        parameters(query).map(|(.., pair)| pair)
    }

    pub(crate) fn narrows(&self) -> bool {
        self.read_only || self.names_groups()
    }

    pub(crate) fn names_groups(&self) -> bool {
        !self.groups.is_empty()
    }

    pub(super) fn includes(&self, entry: &Entry) -> bool {
        let spec = &entry.spec;
        if !self.narrows() || spec.kind != Kind::Tool {
            return true;
        }
        let is_picked = !self.names_groups()
            || spec.role != SearchRole::Plain
            || spec.groups.iter().any(|name| self.groups.contains(name));
        is_picked && (entry.read_only || !self.read_only)
    }
}
