//! The builder's settings that a running endpoint reads.

use std::time::Duration;

use mcp_axum_protocol::Revision;

use super::Limits;
use crate::auth::{Policy, TokenScopes};
use crate::schema::ReadOptions;

#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) limits: Limits,
    pub(crate) policy: Policy,
    pub(crate) scopes: TokenScopes,
    /// Whether the app chose the store, and did not leave the default.
    pub(crate) has_named_store: bool,
    /// Whether the app set the sealing key, so that sealed values still open after a restart.
    pub(crate) has_lasting_key: bool,
    /// How those of tools and prompts are read.
    pub(crate) arguments: ReadOptions,
    /// What is served at the endpoint's own path, newest first.
    pub(crate) revisions: Vec<Revision>,
    pub(crate) instructions: Option<String>,
    pub(crate) reply_mode: ReplyMode,
    pub(crate) stream_after: Duration,
    pub(crate) keep_alive: Duration,
    pub(crate) revocable: bool,
    /// The audience of its tokens.
    pub(crate) resource: Option<String>,
    /// Where people approve calls, with no slash at its end.
    pub(crate) approval_url: Option<String>,
    pub(crate) narrows_by_url: bool,
    /// Whether it has the tools that search and call by name.
    pub(crate) calls_by_name: bool,
    pub(crate) lists_only_pinned: bool,
    pub(crate) page_size: usize,
    pub(crate) cache_lists_for: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            policy: Policy::default(),
            scopes: TokenScopes::default(),
            has_named_store: false,
            has_lasting_key: false,
            arguments: ReadOptions::default(),
            revisions: Vec::new(),
            instructions: None,
            reply_mode: ReplyMode::default(),
            stream_after: Duration::from_secs(5),
            keep_alive: Duration::from_secs(15),
            revocable: false,
            resource: None,
            approval_url: None,
            narrows_by_url: false,
            calls_by_name: false,
            lists_only_pinned: false,
            page_size: 1000,
            cache_lists_for: Duration::ZERO,
        }
    }
}

/// How calls are answered. `subscriptions/listen` is a stream in every mode, and a client that
/// accepts only one of the two formats always gets that one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReplyMode {
    /// JSON, unless the call sends a notification or is silent past
    /// [`stream_after`](crate::McpBuilder::stream_after).
    #[default]
    Auto,
    /// JSON only. Progress and log messages are dropped, and nothing keeps a slow call's
    /// connection alive.
    Json,
    /// Server-sent events, even for a quick call.
    Stream,
}
