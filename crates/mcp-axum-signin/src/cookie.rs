//! The library's cookies. Each belongs to one login under way, so that several tabs work.

use std::time::Duration;

use http::HeaderMap;
use http::header::COOKIE;

use crate::secret;
use crate::site::PublicSite;

pub(crate) struct Cookie {
    name: String,
    is_secure: bool,
}

impl Cookie {
    pub(crate) fn new(site: &PublicSite, kind: &str, id: &str) -> Self {
        let is_secure = site.issuer.starts_with("https:");
        // `__Host-` keeps a sibling domain from setting it.
        let prefix = if is_secure { "__Host-" } else { "" };
        let name = format!("{prefix}mcp-{kind}-{}", &secret::short_digest(&[id])[..8]);
        Self { name, is_secure }
    }

    pub(crate) fn read<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        let lines = headers.get_all(COOKIE).iter();
        let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        pairs.find_map(|(name, value)| (name == self.name).then_some(value))
    }

    /// The value for `Set-Cookie`.
    pub(crate) fn write(&self, value: &str, lifetime: Duration) -> String {
        let (name, seconds) = (&self.name, lifetime.as_secs());
        let secure = if self.is_secure { "; Secure" } else { "" };
        format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}")
    }
}
