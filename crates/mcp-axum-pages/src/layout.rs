//! The document around a page's content.

use std::fmt::Display;

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::StatusCode;
use http::header::CONTENT_SECURITY_POLICY;
use sha2::{Digest, Sha256};

const STYLE: &str = include_str!("../templates/style.css");

/// The layout of one app's pages. It follows the device's width and colour scheme.
#[derive(Debug, Clone)]
pub struct Layout {
    app_name: String,
    stylesheet: Option<String>,
    /// The further rules of a wide layout.
    wide: Option<&'static str>,
    policy: String,
}

#[derive(Template)]
#[template(path = "layout.html")]
struct Document<'a> {
    layout: &'a Layout,
    title: &'a str,
    content: &'a dyn Display,
    forward_to: Option<&'a str>,
}

impl Layout {
    /// `stylesheet` is the path of the app's own, which comes after the library's. It can load
    /// images and fonts from the same site.
    pub fn new(app_name: impl Into<String>, stylesheet: Option<String>) -> Self {
        Self {
            app_name: app_name.into(),
            policy: policy("", stylesheet.is_some()),
            stylesheet,
            wide: None,
        }
    }

    /// For pages that fill the window. Their content is the whole `body`, with no card around it,
    /// and the CSS in `rules` comes between the library's and the app's.
    #[must_use]
    pub fn wide(mut self, rules: &'static str) -> Self {
        self.policy = policy(rules, self.stylesheet.is_some());
        self.wide = Some(rules);
        self
    }

    /// What the pages call the app.
    pub fn app_name(&self) -> &str {
        &self.app_name
    }

    /// A page. `content` is HTML, so give a template that escapes its values.
    pub fn page(&self, title: &str, content: impl Display) -> Response {
        self.render(title, &content, None)
    }

    /// A page that sends the browser on at once. Unlike a redirect, it makes the next request one
    /// from this site, which has the app's `SameSite=Strict` cookies.
    pub fn forward(&self, url: &str) -> Response {
        self.render("Continue", &"", Some(url))
    }

    fn render(&self, title: &str, content: &dyn Display, forward_to: Option<&str>) -> Response {
        let document = Document {
            layout: self,
            title,
            content,
            forward_to,
        };
        match document.render() {
            Ok(html) => ([(CONTENT_SECURITY_POLICY, &*self.policy)], Html(html)).into_response(),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }
}

fn policy(rules: &str, has_stylesheet: bool) -> String {
    // A checkout on Windows has CRLF, which a browser turns into LF before it takes the digest.
    let style = STANDARD.encode(Sha256::digest([STYLE, rules].concat().replace('\r', "")));
    let own = match has_stylesheet {
        true => " 'self'; img-src 'self' data:; font-src 'self'",
        false => "",
    };
    // No `form-action`: browsers apply it to the redirects that follow, which go to a client.
    format!(
        "default-src 'none'; style-src 'sha256-{style}'{own}; base-uri 'none'; frame-ancestors 'none'"
    )
}
