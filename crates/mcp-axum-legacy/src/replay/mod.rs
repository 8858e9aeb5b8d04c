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
use mcp_axum::store::Table;
use mcp_axum::store::record::Format;
use mcp_axum_protocol::write_string;
pub(crate) use reader::{resume, unknown_event};
use serde::{Deserialize, Serialize};
pub(crate) use writer::respond;

use crate::server::Server;
use crate::session::Session;

#[derive(Default, Deserialize)]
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

/// A `Log` without its events.
#[derive(Serialize)]
struct Head<'a> {
    format: Format<1>,
    lease: Option<&'a str>,
    last: u64,
    unanswered: &'a [String],
    access: &'a [RequiredAccess],
}

fn write_events<'a>(
    record: &mut Vec<u8>,
    start: &str,
    events: impl Iterator<Item = &'a (u64, String)>,
) {
    record.extend_from_slice(start.as_bytes());
    for (place, (number, json)) in events.enumerate() {
        record.extend_from_slice(if place == 0 { b"[" } else { b",[" });
        record.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes());
        record.push(b',');
        write_string(record, json);
        record.push(b']');
    }
    record.push(b']');
}

fn logs(server: &Server) -> Table<'_, Log> {
    Table::new(server.store(), "replay:")
}

/// A stream's id among the [`logs`].
fn id(session: &Session, stream: &str) -> String {
    [session.name(), ":", stream].concat()
}

impl Log {
    /// Its record. The events are nearly all of it, and are escaped by the quicker library.
    fn encode(&self, lease: Option<&str>) -> Vec<u8> {
        let events = self.messages.iter().chain(&self.responses);
        let mut record =
            Vec::with_capacity(events.map(|(_, json)| json.len() * 5 / 4).sum::<usize>() + 2048);
        let head = Head {
            format: self.format,
            lease,
            last: self.last,
            unanswered: &self.unanswered,
            access: &self.access,
        };
        serde_json::to_writer(&mut record, &head).expect("the library's own values serialize");
        record.pop();
        write_events(&mut record, r#","messages":["#, self.messages.iter());
        write_events(&mut record, r#","responses":["#, self.responses.iter());
        record.push(b'}');
        record.shrink_to_fit();
        record
    }

    fn into_events_after(self, seen: u64) -> Vec<(u64, String)> {
        let all = self.messages.into_iter().chain(self.responses);
        let mut events: Vec<_> = all.filter(|(number, _)| *number > seen).collect();
        events.sort_by_key(|(number, _)| *number);
        events
    }
}
