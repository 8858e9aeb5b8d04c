//! The page on which a person says where to log in, if there is more than one place.

use askama::Template;
use axum::response::Response;

use super::login::own_login_url;
use super::page::Page;
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::server::{AuthServer, LoginMethod};
use crate::upstream::Choice;

/// The form's value for a provider starts with this, since its id can be empty.
const FIXED: &str = "id:";

#[derive(Template)]
#[template(path = "choice.html")]
struct ChoicePage<'a> {
    app_name: &'a str,
    action: String,
    ticket: &'a str,
    providers: Vec<(&'a str, &'a str)>,
    has_companies: bool,
    own_login: Option<String>,
    /// What was typed, and names no company.
    unknown: Option<&'a str>,
}

/// What a form chose, or else the only choice that there is.
pub(super) fn read(server: &AuthServer, form: &OAuthParams) -> Result<Option<Choice>, OAuthError> {
    let fixed = form.get("provider")?.and_then(|it| it.strip_prefix(FIXED));
    let fixed = fixed.map(|id| Choice::Fixed(id.to_owned()));
    let only = || {
        server
            .providers
            .only()
            .filter(|_| matches!(server.login, LoginMethod::Upstream))
    };
    Ok(fixed
        .or(form.get("company")?.map(Choice::company))
        .or_else(only))
}

/// `ticket` is posted again with the choice, and `page` is where the app's own login leads back to.
pub(super) fn page(server: &AuthServer, page: &Page, ticket: &str, form: &OAuthParams) -> Response {
    let content = ChoicePage {
        app_name: &server.site.name,
        action: server.site.path("upstream"),
        ticket,
        providers: server.providers.fixed().collect(),
        has_companies: server.providers.has_companies(),
        own_login: own_login_url(server, page),
        unknown: form.all("company").next(),
    };
    server.pages.layout.page("Log in", content)
}

/// What the consent page says that it continues with.
pub(super) fn summary(server: &AuthServer) -> Option<String> {
    match (server.providers.only(), &server.login) {
        _ if server.providers.is_empty() => None,
        (Some(_), LoginMethod::Upstream) => server
            .providers
            .fixed()
            .next()
            .map(|(_, name)| name.to_owned()),
        _ => Some("your login".to_owned()),
    }
}
