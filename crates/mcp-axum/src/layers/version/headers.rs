//! The headers that the version layer checks, found in one pass. Each look-up in the map itself
//! would hash a name, which costs less only for a check that needs two or three.

use http::header::{ACCEPT, AsHeaderName, CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};
use mcp_axum_protocol::header;

use crate::error::Error;

/// The lines of one header.
#[derive(Default, Clone, Copy)]
pub(super) struct Lines<'a> {
    pub(super) first: Option<&'a HeaderValue>,
    pub(super) is_repeated: bool,
}

impl<'a> Lines<'a> {
    pub(super) fn of(map: &'a HeaderMap, name: impl AsHeaderName) -> Self {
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

/// The first line of each header that says how a body and its reply are written.
#[derive(Clone, Copy)]
pub(super) struct Media<'a> {
    pub(super) content_type: Option<&'a HeaderValue>,
    pub(super) content_encoding: Option<&'a HeaderValue>,
    pub(super) accept: Option<&'a HeaderValue>,
}

impl<'a> Media<'a> {
    pub(super) fn of(map: &'a HeaderMap) -> Self {
        Self {
            content_type: map.get(CONTENT_TYPE),
            content_encoding: map.get(CONTENT_ENCODING),
            accept: map.get(ACCEPT),
        }
    }
}

/// `Mcp-Method` and `Mcp-Name`.
#[derive(Default, Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(super) method: Lines<'a>,
    pub(super) name: Lines<'a>,
}

impl<'a> Target<'a> {
    pub(crate) fn of(map: &'a HeaderMap) -> Self {
        static METHOD: HeaderName = HeaderName::from_static(header::METHOD);
        static NAME: HeaderName = HeaderName::from_static(header::NAME);
        Self {
            method: Lines::of(map, &METHOD),
            name: Lines::of(map, &NAME),
        }
    }
}

pub(super) struct Headers<'a> {
    pub(super) map: &'a HeaderMap,
    pub(super) media: Media<'a>,
    pub(super) target: Target<'a>,
    pub(super) version: Lines<'a>,
    pub(super) session: Lines<'a>,
}

impl<'a> Headers<'a> {
    pub(super) fn of(map: &'a HeaderMap) -> Self {
        let [mut content_type, mut encoding, mut accept] = [Lines::default(); 3];
        let [mut version, mut session] = [Lines::default(); 2];
        let mut target = Target::default();
        for (name, value) in map {
            let lines = match name.as_str() {
                "content-type" => &mut content_type,
                "content-encoding" => &mut encoding,
                "accept" => &mut accept,
                header::PROTOCOL_VERSION => &mut version,
                header::METHOD => &mut target.method,
                header::NAME => &mut target.name,
                "mcp-session-id" => &mut session,
                _ => continue,
            };
            lines.is_repeated = lines.first.is_some();
            lines.first.get_or_insert(value);
        }
        let media = Media {
            content_type: content_type.first,
            content_encoding: encoding.first,
            accept: accept.first,
        };
        Self {
            map,
            media,
            target,
            version,
            session,
        }
    }

    /// The revisions that `MCP-Protocol-Version` names, on all its lines.
    pub(super) fn revisions(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (Lines { first, is_repeated }, map) = (self.version, self.map);
        let further =
            is_repeated.then(|| map.get_all(header::PROTOCOL_VERSION).into_iter().skip(1));
        header::values(first.into_iter().chain(further.into_iter().flatten()))
    }
}
