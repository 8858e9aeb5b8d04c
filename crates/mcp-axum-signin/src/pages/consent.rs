use std::fmt;

use askama::Template;
use axum::response::Response;
use serde::Serialize;

use super::Pages;
use crate::Scope;

/// What a consent page shows. **Escape every text**: strangers choose some of them.
///
/// The page needs one form:
///
/// ```html
/// <form method="post" action="{action}">
///   <input type="hidden" name="ticket" value="{ticket}">
///   <button name="decision" value="deny">Cancel</button>
///   <button name="decision" value="allow">Allow</button>
/// </form>
/// ```
///
/// That allows all that the page shows. These fields let the user allow less:
///
/// ```html
/// <input type="checkbox" name="access" value="read"> Only read
/// <input type="hidden" name="scopes" value="ticked">
/// <input type="checkbox" name="scope" value="{scope.name}" checked> {scope.description}
/// ```
///
/// With an upstream provider the page is shown twice: with no `account` before the user is sent
/// there, and with it afterwards.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Consent {
    /// The app's name.
    pub app_name: String,
    /// What the client calls itself.
    pub client_name: String,
    /// The host that serves the client's metadata document, if it has one.
    pub client_publisher: Option<String>,
    /// Whether the app fixed the client in code, and so vouches for its name.
    pub client_is_fixed: bool,
    /// Where the reply goes: a host, or a scheme such as `cursor://`. The page must show it.
    pub destination: String,
    /// Whether that is a program on the user's device. Any program there can claim any name.
    pub destination_is_local: bool,
    /// The user's name, or else the subject.
    pub account: Option<String>,
    /// The user's tenant.
    pub tenant: Option<String>,
    /// The name of the upstream provider, if there is one.
    pub provider: Option<String>,
    /// What the client gets.
    pub scopes: Vec<Scope>,
    /// What it asked for, and this user may not grant.
    pub withheld: Vec<Scope>,
    /// Whether to preselect "only read", which the user chose for this client last time.
    pub read_only: bool,
    /// The link for "Not you?", which leads through the logout or the provider, and back.
    pub switch_url: Option<String>,
    /// Where the form posts.
    pub action: String,
    /// The value of the form's hidden field `ticket`.
    pub ticket: String,
}

#[derive(Template)]
#[template(path = "consent.html")]
struct StandardPage<'a> {
    page: &'a Consent,
}

impl Pages {
    pub(crate) fn consent(&self, page: &Consent) -> Response {
        match &self.settings.consent {
            Some(own) => own(page),
            None => self.layout.page("Connect an app", StandardPage { page }),
        }
    }
}

impl fmt::Debug for Consent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consent")
            .field("client_name", &self.client_name)
            .field("destination", &self.destination)
            .finish_non_exhaustive()
    }
}
