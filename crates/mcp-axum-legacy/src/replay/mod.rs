//! The streamed reply to a POST, and the log from which any instance can resume it.
//!
//! The first connection gets every event straight from the call, at its own pace. The log follows
//! a moment behind, as one record with the latest events and every response.

mod budget;
mod reader;
mod saver;
mod writer;

use std::collections::VecDeque;

pub(crate) use budget::Budget;
use mcp_axum::host::RequiredAccess;
use mcp_axum::store::record::Format;
pub(crate) use reader::{resume, unknown_event};
use serde::{Deserialize, Serialize};
pub(crate) use writer::respond;

use crate::session::Session;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Log {
    format: Format<1>,
    /// The lease of the instance that is writing, until the stream has ended.
    lease: Option<String>,
    /// The number of the last event.
    last: u64,
    messages: VecDeque<(u64, String)>,
    responses: Vec<(u64, String)>,
    /// The ids of the requests with no response yet, as JSON text.
    unanswered: Vec<String>,
    /// What its requests took, and so what reading it takes.
    #[serde(default)]
    access: Vec<RequiredAccess>,
}

fn key(session: &Session, stream: &str) -> String {
    format!("replay:{}:{stream}", session.name())
}

impl Log {
    fn into_events_after(self, seen: u64) -> Vec<(u64, String)> {
        let all = self.messages.into_iter().chain(self.responses);
        let mut events: Vec<_> = all.filter(|(number, _)| *number > seen).collect();
        events.sort_by_key(|(number, _)| *number);
        events
    }
}
