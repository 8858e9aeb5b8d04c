//! The address of a page that needs a login, and the parameters that the library adds to it.

use crate::params::{self, OAuthParams};
use crate::site::PublicSite;

/// On a request that our own page has repeated, so that it is repeated only once.
pub(super) const RELOADED: &str = "reloaded";
/// The secret of a login for this one page.
pub(super) const VISIT: &str = "visit";
/// Has the upstream provider ask for an account again.
pub(super) const SWITCH: &str = "switch_account";

pub(super) enum Page {
    /// With the client's query.
    Consent(String),
    Apps,
    /// One request for approval, or the list.
    Approvals(Option<String>),
    /// The way to one of the app's own pages, with its path and query.
    Continue(String),
}

/// A query as the client wrote it.
pub(super) fn clients_query(query: &str) -> String {
    let is_ours = |pair: &str| {
        pair.split_once('=')
            .is_some_and(|(name, _)| [RELOADED, VISIT, SWITCH].contains(&name))
    };
    let pairs = query.split('&').filter(|pair| !is_ours(pair));
    pairs.collect::<Vec<_>>().join("&")
}

/// The value of a parameter that the library added to a query.
pub(super) fn added(query: Option<&str>, name: &'static str) -> Option<String> {
    OAuthParams::parse(query?)
        .all(name)
        .last()
        .map(str::to_owned)
}

impl Page {
    /// Reads what [`path`](Self::path) wrote, with or without the origin in front.
    pub(super) fn parse(site: &PublicSite, url: &str) -> Option<Self> {
        let url = url.strip_prefix(&site.issuer).unwrap_or(url);
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        if path == site.path("apps") {
            return Some(Self::Apps);
        }
        if path == site.path("continue") {
            let is_path =
                |to: &String| to.starts_with('/') && to.chars().all(|c| c.is_ascii_graphic());
            return added(Some(query), "to").filter(is_path).map(Self::Continue);
        }
        match path.strip_prefix(&site.path("approvals")) {
            Some("") => return Some(Self::Approvals(None)),
            Some(rest) => {
                let id = rest
                    .strip_prefix('/')
                    .filter(|id| id.bytes().all(|it| it.is_ascii_hexdigit()));
                return id.map(|id| Self::Approvals(Some(id.to_owned())));
            }
            None => {}
        }
        let is_plain = query.chars().all(|c| c.is_ascii_graphic() && c != '#');
        (path == site.path("authorize") && is_plain).then(|| Self::Consent(clients_query(query)))
    }

    pub(super) fn path(&self, site: &PublicSite) -> String {
        match self {
            Self::Consent(query) => format!("{}?{query}", site.path("authorize")),
            Self::Apps => site.path("apps"),
            Self::Approvals(None) => site.path("approvals"),
            Self::Approvals(Some(id)) => format!("{}/{id}", site.path("approvals")),
            Self::Continue(to) => params::append(&site.path("continue"), [("to", &**to)]),
        }
    }

    pub(super) fn path_with(&self, site: &PublicSite, name: &str, value: &str) -> String {
        params::append(&self.path(site), [(name, value)])
    }

    /// The same however the app's login page has encoded the address.
    pub(super) fn id(&self) -> String {
        match self {
            Self::Consent(query) => OAuthParams::parse(query).digest(),
            Self::Apps => "apps".to_owned(),
            Self::Approvals(_) => "approvals".to_owned(),
            Self::Continue(_) => "continue".to_owned(),
        }
    }
}
