//! The headers that the version layer checks, found in one pass. Each look-up in the map itself
//! would hash a name.

use http::{HeaderMap, HeaderValue};
use mcp_axum_protocol::header;

use crate::error::Error;

/// The lines of one header.
#[derive(Default, Clone, Copy)]
pub(super) struct Lines<'a> {
    pub(super) first: Option<&'a HeaderValue>,
    pub(super) is_repeated: bool,
}

impl<'a> Lines<'a> {
    pub(super) fn of(map: &'a HeaderMap, name: &str) -> Self {
        let mut lines = map.get_all(name).into_iter();
        Self {
            first: lines.next(),
            is_repeated: lines.next().is_some(),
        }
    }

    /// Its one value. With two, a proxy and this server could each believe a different one.
    pub(super) fn single(self, label: &str) -> Result<Option<&'a [u8]>, Error> {
        match self.is_repeated {
            false => Ok(self.first.map(|value| value.as_bytes().trim_ascii())),
            true => Err(Error::header_mismatch(format!(
                "the {label} header appears more than once"
            ))),
        }
    }
}

pub(crate) struct Headers<'a> {
    pub(super) map: &'a HeaderMap,
    pub(super) content_type: Lines<'a>,
    pub(super) content_encoding: Lines<'a>,
    pub(super) accept: Lines<'a>,
    pub(super) version: Lines<'a>,
    pub(super) method: Lines<'a>,
    pub(super) name: Lines<'a>,
    pub(super) session: Lines<'a>,
}

impl<'a> Headers<'a> {
    pub(crate) fn of(map: &'a HeaderMap) -> Self {
        let none = Lines::default();
        let mut found = Self {
            map,
            content_type: none,
            content_encoding: none,
            accept: none,
            version: none,
            method: none,
            name: none,
            session: none,
        };
        for (name, value) in map {
            let lines = match name.as_str() {
                "content-type" => &mut found.content_type,
                "content-encoding" => &mut found.content_encoding,
                "accept" => &mut found.accept,
                header::PROTOCOL_VERSION => &mut found.version,
                header::METHOD => &mut found.method,
                header::NAME => &mut found.name,
                "mcp-session-id" => &mut found.session,
                _ => continue,
            };
            lines.is_repeated = lines.first.is_some();
            lines.first.get_or_insert(value);
        }
        found
    }

    /// The revisions that `MCP-Protocol-Version` names, on all its lines.
    pub(super) fn revisions(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (Lines { first, is_repeated }, map) = (self.version, self.map);
        let further =
            is_repeated.then(|| map.get_all(header::PROTOCOL_VERSION).into_iter().skip(1));
        header::values(first.into_iter().chain(further.into_iter().flatten()))
    }
}
