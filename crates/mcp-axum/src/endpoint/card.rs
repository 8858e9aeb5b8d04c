//! The server card: what a client or a registry reads before it connects.

use std::future::ready;

use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use bytes::Bytes;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH,
};
use http::{HeaderMap, HeaderName, StatusCode, Uri};
use mcp_axum_protocol::Revision;
use serde_json::{Value, json};

use crate::error::BuildError;
use crate::util::digest;

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json";

const CORS: [(HeaderName, &str); 4] = [
    (ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    (ACCESS_CONTROL_ALLOW_METHODS, "GET"),
    (ACCESS_CONTROL_ALLOW_HEADERS, "Content-Type, If-None-Match"),
    (ACCESS_CONTROL_EXPOSE_HEADERS, "ETag"),
];

/// A public description of the endpoint, for [`McpBuilder::server_card`](crate::McpBuilder::server_card).
///
/// Its name, version, title, icon and revisions are the builder's, so it agrees with
/// `server/discover`. It names no tool, resource, prompt or scope.
///
/// ```
/// use mcp_axum::{Mcp, McpRouter, ServerCard};
///
/// let card = ServerCard::new("Forecasts for any city.").url("https://api.example.com/mcp");
/// let builder = Mcp::builder("com.example/weather", "1.0.0").server_card(card);
/// let mcp = builder.build(McpRouter::new())?;
/// # Ok::<(), mcp_axum::BuildError>(())
/// ```
///
/// Its URL never comes from the request's `Host`. `build` refuses what the card's schema would, and a
/// URL with a password in it. Caches may keep it for an hour, and `If-None-Match` gets a 304.
#[derive(Debug, Clone)]
#[must_use]
pub struct ServerCard {
    members: Value,
    url: Option<String>,
    headers: Vec<(String, String)>,
}

impl ServerCard {
    /// A card that says what the server does, in up to 100 characters.
    pub fn new(description: impl Into<String>) -> Self {
        Self {
            members: json!({"$schema": SCHEMA, "description": description.into()}),
            url: None,
            headers: Vec::new(),
        }
    }

    /// Sets the URL that clients call. The default is the resource URL of
    /// [`auth`](crate::McpBuilder::auth).
    pub fn url(mut self, url: impl Into<String>) -> Self {
        self.url = Some(url.into());
        self
    }

    /// Links to the server's home page or manual.
    pub fn website(mut self, url: impl Into<String>) -> Self {
        self.members["websiteUrl"] = url.into().into();
        self
    }

    /// Links to the source code, at a service such as `github`.
    pub fn repository(mut self, service: impl Into<String>, url: impl Into<String>) -> Self {
        self.members["repository"] = json!({"source": service.into(), "url": url.into()});
        self
    }

    /// Names a header that the client must ask its user for and keep secret, such as an API key.
    pub fn secret_header(
        mut self,
        name: impl Into<String>,
        description: impl Into<String>,
    ) -> Self {
        self.headers.push((name.into(), description.into()));
        self
    }

    /// Checks the card, and gives the route that serves it.
    pub(super) fn publish(
        self,
        server_info: &Value,
        resource_url: Option<&str>,
        revisions: &[Revision],
    ) -> Result<MethodRouter, BuildError> {
        let card = self.document(server_info, resource_url, revisions);
        let card = card.map_err(|problem| BuildError::setting("server_card", problem))?;
        let body = Bytes::from(card.to_string());
        let tag = format!("\"{}\"", digest::short(&[&body]));
        let read = move |sent: HeaderMap| ready(reply(&sent, &tag, &body));
        Ok(get(read).options(async || (StatusCode::NO_CONTENT, CORS)))
    }

    fn document(
        self,
        server_info: &Value,
        resource_url: Option<&str>,
        revisions: &[Revision],
    ) -> Result<Value, String> {
        // Never the request's `Host`: shared caches keep the card.
        let url = (self.url.as_deref().or(resource_url))
            .ok_or("it needs the URL that clients call; set `ServerCard::url`")?;
        if url.contains(['?', '#']) {
            return Err("its URL is public, and must have no query or fragment".to_owned());
        }
        let mut remote = json!({
            "type": "streamable-http",
            "url": url,
            "supportedProtocolVersions": Value::from_iter(revisions.iter().map(|it| it.as_str())),
        });
        if !self.headers.is_empty() {
            remote["headers"] = self.headers.iter().map(header).collect::<Result<_, _>>()?;
        }
        let mut card = self.members;
        card["remotes"] = json!([remote]);
        for member in ["name", "version", "title", "icons"] {
            if let Some(value) = server_info.get(member) {
                card[member] = value.clone();
            }
        }
        check(&card).map(|()| card)
    }
}

fn header((name, description): &(String, String)) -> Result<Value, String> {
    HeaderName::try_from(name)
        .map_err(|_| "`secret_header` takes the name of a header alone, such as `X-Api-Key`")?;
    Ok(json!({"name": name, "description": description, "isRequired": true, "isSecret": true}))
}

/// The rules of the card's schema.
fn check(card: &Value) -> Result<(), String> {
    let name = card["name"].as_str().unwrap_or_default();
    let is_part = |part: &str, others: &[u8]| {
        !part.is_empty()
            && (part.bytes()).all(|byte| byte.is_ascii_alphanumeric() || others.contains(&byte))
    };
    let parts = name.split_once('/');
    if !parts.is_some_and(|(domain, name)| is_part(domain, b".-") && is_part(name, b"._-")) {
        return Err(format!(
            "a card needs a name such as `com.example/weather`, and the server's is `{name}`; give that form to `Mcp::builder`, and the name that people see to `title`"
        ));
    }
    for (member, most) in [
        ("name", 200),
        ("version", 255),
        ("title", 100),
        ("description", 100),
    ] {
        let length = card[member].as_str().map(|text| text.chars().count());
        if let Some(length) = length.filter(|length| !(1..=most).contains(length)) {
            return Err(format!(
                "the {member} must have 1 to {most} characters, and has {length}"
            ));
        }
    }
    let version = card["version"].as_str().unwrap_or_default();
    if version.contains(['^', '~', '<', '>', '*']) || version.ends_with(".x") {
        return Err(format!("the version `{version}` must not be a range"));
    }
    let links = [
        ("url", &card["remotes"][0]["url"]),
        ("website", &card["websiteUrl"]),
        ("repository", &card["repository"]["url"]),
    ];
    // The URL is not repeated, since it may hold a password.
    match links
        .iter()
        .find(|(_, url)| url.as_str().is_some_and(|url| !is_web_url(url)))
    {
        Some((setter, _)) => Err(format!(
            "its `{setter}` must be an http or https URL with no user or password"
        )),
        None => Ok(()),
    }
}

fn is_web_url(text: &str) -> bool {
    let authority = text
        .parse::<Uri>()
        .ok()
        .and_then(|url| url.into_parts().authority);
    (text.starts_with("https://") || text.starts_with("http://"))
        && text
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && !br#""<>\^`{|}"#.contains(&byte))
        && authority.is_some_and(|authority| !authority.as_str().contains('@'))
}

fn reply(sent: &HeaderMap, tag: &str, body: &Bytes) -> Response {
    let held = sent.get_all(IF_NONE_MATCH).iter();
    // A proxy that compresses the card makes its tag a weak one.
    let is_current = (held.filter_map(|line| line.to_str().ok()))
        .flat_map(|line| line.split(','))
        .any(|held| ["*", tag].contains(&held.trim().trim_start_matches("W/")));
    let caching = [(CACHE_CONTROL, "public, max-age=3600"), (ETAG, tag)];
    if is_current {
        return (StatusCode::NOT_MODIFIED, CORS, caching).into_response();
    }
    let media = [(CONTENT_TYPE, "application/mcp-server-card+json")];
    (CORS, caching, media, body.clone()).into_response()
}
