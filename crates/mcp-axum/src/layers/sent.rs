//! The headers that the layers check, found in one pass.

use http::{HeaderMap, HeaderValue};
use mcp_axum_protocol::header;

macro_rules! checked_headers {
    ($($variant:ident = $name:expr,)+) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Header {
            $($variant,)+
        }

        const NAMES: &[&str] = &[$($name,)+];

        fn place_of(name: &str) -> Option<usize> {
            $(if name == $name {
                return Some(Header::$variant as usize);
            })+
            None
        }
    };
}

checked_headers! {
    Host = "host",
    Origin = "origin",
    Authorization = "authorization",
    ContentType = "content-type",
    ContentEncoding = "content-encoding",
    Accept = "accept",
    Version = header::PROTOCOL_VERSION,
    Method = header::METHOD,
    Name = header::NAME,
    Session = "mcp-session-id",
}

/// A request's headers. Each look-up in the map itself would hash a name.
pub(crate) struct Sent<'a> {
    pub(crate) map: &'a HeaderMap,
    first: [Option<&'a HeaderValue>; NAMES.len()],
    has_repeats: bool,
}

impl<'a> Sent<'a> {
    pub(crate) fn of(map: &'a HeaderMap) -> Self {
        let mut first = [None; NAMES.len()];
        for (name, value) in map {
            if let Some(place) = place_of(name.as_str()) {
                first[place].get_or_insert(value);
            }
        }
        Self {
            map,
            first,
            has_repeats: map.len() > map.keys_len(),
        }
    }

    pub(crate) fn first(&self, header: Header) -> Option<&'a HeaderValue> {
        self.first[header as usize]
    }

    pub(crate) fn is_repeated(&self, header: Header) -> bool {
        self.has_repeats && self.all(header).nth(1).is_some()
    }

    pub(crate) fn all(&self, header: Header) -> impl Iterator<Item = &'a HeaderValue> + use<'a> {
        self.map.get_all(NAMES[header as usize]).into_iter()
    }

    /// The lines after the first.
    pub(crate) fn further(
        &self,
        header: Header,
    ) -> impl Iterator<Item = &'a HeaderValue> + use<'a> {
        let all = self.has_repeats.then(|| self.all(header).skip(1));
        all.into_iter().flatten()
    }
}
