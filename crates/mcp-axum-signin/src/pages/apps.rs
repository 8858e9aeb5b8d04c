//! The page of connected apps.

use std::borrow::Borrow;
use std::fmt;
use std::time::SystemTime;

use askama::Template;
use axum::response::Response;
use jiff::Timestamp;
use mcp_axum::operations::{CallOutcome, EntryKind, LogEntry};
use mcp_axum_pages::ago;
use serde::Serialize;

use super::Pages;
use crate::ConnectedApp;

/// What the page of connected apps shows. **Escape every text**: strangers choose some of them.
///
/// Each app needs a form:
///
/// ```html
/// <form method="post" action="{action}">
///   <input type="hidden" name="ticket" value="{ticket}">
///   <button name="disconnect" value="{app.id}">Disconnect</button>
/// </form>
/// ```
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ConnectedApps {
    /// The name of your app.
    pub app_name: String,
    /// The user's name, or else the subject.
    pub account: String,
    /// The user's tenant.
    pub tenant: Option<String>,
    /// The link for "Not you?".
    pub switch_url: Option<String>,
    /// The last used first.
    pub apps: Vec<ListedApp>,
    /// Whether the user has just disconnected one.
    pub has_disconnected: bool,
    /// Where the forms post.
    pub action: String,
}

/// One app on the page of [`ConnectedApps`].
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct ListedApp {
    /// The app.
    pub app: ConnectedApp,
    /// The value of its form's hidden field `ticket`.
    pub ticket: String,
    /// What it did lately, the newest first, if the endpoint keeps an [activity log](mcp_axum::McpBuilder::activity).
    pub recent_calls: Option<Vec<LogEntry>>,
}

impl fmt::Debug for ListedApp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.app.fmt(f)
    }
}

#[derive(Template)]
#[template(path = "apps.html")]
struct StandardPage<'a> {
    page: &'a ConnectedApps,
}

impl Pages {
    pub(crate) fn apps(&self, page: &ConnectedApps) -> Response {
        match &self.settings.apps {
            Some(own) => own(page),
            None => self.layout.page("Connected apps", StandardPage { page }),
        }
    }
}

fn timestamp(time: impl Borrow<SystemTime>) -> Timestamp {
    Timestamp::try_from(*time.borrow()).unwrap_or_default()
}

fn how_it_went(call: &LogEntry) -> String {
    let how = match call.outcome {
        CallOutcome::Ok if call.is_preview => "previewed",
        CallOutcome::Ok if call.is_replay => "already done",
        CallOutcome::Ok if call.is_approved => "approved and done",
        CallOutcome::Ok if call.kind == EntryKind::TaskEnd => "finished",
        CallOutcome::Ok => "done",
        CallOutcome::Task => "started",
        CallOutcome::InputRequired => "asked a question",
        CallOutcome::Refused => "refused",
        CallOutcome::Cancelled => "cancelled",
        CallOutcome::RolledBack => "undone",
        _ => "failed",
    };
    match call.gap {
        Some(calls) => format!("{how}, {calls} times"),
        None => how.to_owned(),
    }
}
