//! Hosts and origins, reduced to the form in which they are compared.

use std::net::{IpAddr, Ipv6Addr};

/// A `Host` value, or the part of an origin after its scheme.
#[derive(Debug, Clone, Copy)]
pub(super) struct Authority<'a> {
    /// Without a final dot. An IPv6 address keeps its brackets.
    pub(super) host: &'a str,
    pub(super) port: Option<u16>,
}

impl<'a> Authority<'a> {
    /// Stricter than `http::uri::Authority`, which takes a user name and any text for a port.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let colon = text.bytes().rposition(|byte| byte == b':');
        let (host, port) = match colon.map(|at| (&text[..at], &text[at + 1..])) {
            Some((host, "")) => (host, None),
            Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => {
                (host, Some(port.parse().ok()?))
            }
            _ => (text, None),
        };
        let authority = Self { host, port };
        if authority.ipv6().is_some() {
            return Some(authority);
        }
        let host = host.strip_suffix('.').unwrap_or(host);
        let is_name = !host.is_empty()
            && host
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_'));
        is_name.then_some(Self { host, port })
    }

    fn ipv6(&self) -> Option<Ipv6Addr> {
        self.host.strip_prefix('[')?.strip_suffix(']')?.parse().ok()
    }

    pub(super) fn is_loopback(&self) -> bool {
        self.host == "127.0.0.1"
            || self.host.eq_ignore_ascii_case("localhost")
            || self
                .host
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback())
            || self.ipv6().is_some_and(|address| address.is_loopback())
    }

    pub(super) fn has_host(&self, other: &str) -> bool {
        self.host.eq_ignore_ascii_case(other)
            || self.ipv6().is_some_and(|address| {
                Some(address)
                    == Authority {
                        host: other,
                        port: None,
                    }
                    .ipv6()
            })
    }
}

/// An origin. Any scheme is allowed, since browser extensions have their own.
#[derive(Debug, Clone, Copy)]
pub(super) struct Site<'a> {
    scheme: &'a str,
    authority: Authority<'a>,
}

impl<'a> Site<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        let is_scheme = !scheme.is_empty()
            && scheme
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
        is_scheme.then_some(Self {
            scheme,
            authority: Authority::parse(rest.strip_suffix('/').unwrap_or(rest))?,
        })
    }

    fn default_port(&self) -> Option<u16> {
        [("https", 443), ("http", 80)]
            .into_iter()
            .find_map(|(scheme, port)| self.scheme.eq_ignore_ascii_case(scheme).then_some(port))
    }

    fn port(&self) -> Option<u16> {
        self.authority.port.or(self.default_port())
    }

    /// The same text for every way of writing one origin.
    pub(super) fn canonical(&self) -> String {
        let (scheme, port) = (self.scheme, self.port().unwrap_or(0));
        match self.authority.ipv6() {
            Some(address) => format!("{scheme}://[{address}]:{port}"),
            None => format!("{scheme}://{}:{port}", self.authority.host),
        }
        .to_ascii_lowercase()
    }

    /// Whether a page at this origin came from the server that was called at `host`.
    pub(super) fn is_served_by(&self, host: Authority<'_>) -> bool {
        let same_host = self.authority.has_host(host.host)
            || (self.authority.is_loopback() && host.is_loopback());
        same_host
            && self.default_port().is_some()
            && self.port() == host.port.or(self.default_port())
    }
}
