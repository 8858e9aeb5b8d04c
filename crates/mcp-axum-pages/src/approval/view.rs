//! What an approver sees. The templates escape every value.

use std::time::SystemTime;

use askama::Template;
use mcp_axum::approval::{Decision, Request};
use serde_json::Value;

use crate::visible;

/// The addresses of the pages, each with the query that keeps the viewer logged in.
pub(super) struct Links<'a> {
    pub(super) path: &'a str,
    pub(super) query: &'a str,
}

impl Links<'_> {
    pub(super) fn request(&self, id: &str) -> String {
        let mark = if self.query.is_empty() { "" } else { "?" };
        format!("{}/{id}{mark}{}", self.path, self.query)
    }

    pub(super) fn list(&self, after: Option<&str>) -> String {
        let mut query = form_urlencoded::Serializer::new(self.query.to_owned());
        match query.extend_pairs(after.map(|id| ("after", id))).finish() {
            query if query.is_empty() => self.path.to_owned(),
            query => format!("{}?{query}", self.path),
        }
    }
}

#[derive(Template)]
#[template(path = "approval.html")]
pub(super) struct One<'a> {
    pub(super) request: &'a Request,
    pub(super) client: &'a str,
    pub(super) caller: &'a str,
    pub(super) viewer: &'a str,
    pub(super) minutes: u64,
    pub(super) links: &'a Links<'a>,
}

#[derive(Template)]
#[template(path = "approvals.html")]
pub(super) struct List<'a> {
    pub(super) waiting: &'a [Request],
    /// Where the list goes on, if it does.
    pub(super) after: Option<String>,
    pub(super) viewer: &'a str,
    pub(super) links: &'a Links<'a>,
}

#[derive(Template)]
#[template(path = "notice.html")]
pub(super) struct Notice<'a> {
    pub(super) title: &'a str,
    pub(super) text: &'a str,
    pub(super) list: Option<String>,
}

pub(super) fn minutes_left(request: &Request) -> u64 {
    let left = request.expires_at.duration_since(SystemTime::now());
    left.unwrap_or_default().as_secs().div_ceil(60)
}

fn shown(json: &Value) -> String {
    visible(&format!("{json:#}"))
}

fn shown_text(text: &str) -> String {
    serde_json::from_str(text).map_or_else(|_| visible(text), |json| shown(&json))
}
