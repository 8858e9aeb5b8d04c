//! What a part says of itself, and of the way to the next.

use mcp_axum_protocol::{Content, ToolResult};
use serde_json::json;

use super::part::{Form, Part};
use crate::call::PREVIEWED;
use crate::routing::{MORE, READ_MORE};

/// What a note, its `_meta` and the response around them can take.
pub(super) const NOTE_BYTES: usize = 1000;

/// A run of parts that is sent as one result.
pub(super) struct Shown<'a> {
    pub(super) first: &'a Part,
    pub(super) last: &'a Part,
    /// The numbers of those two, from 1.
    pub(super) numbers: [usize; 2],
    pub(super) count: usize,
    /// `None` if the rest could not be stored.
    pub(super) handle: Option<&'a str>,
    pub(super) fields: Option<&'a [String]>,
}

impl Shown<'_> {
    /// Adds the note and `_meta` to a result that has the parts' content, and gives the note.
    pub(super) fn add_to(&self, result: &mut ToolResult) -> String {
        let Self {
            numbers: [first, last],
            count,
            ..
        } = *self;
        let mut note = match first == last {
            true => format!("This is part {first} of {count} of a long reply."),
            false => format!("These are parts {first} to {last} of {count} of a long reply."),
        };
        if self.first.form == Form::Quoted {
            note += " Each is a piece of one JSON text.";
        }
        if last < count && !self.last.end.is_empty() {
            note = format!("{note} {}", self.last.end);
        }
        match self.handle {
            _ if last == count => note += " Nothing follows.",
            Some(handle) => {
                let mut arguments = json!({"cursor": format!("{handle}.{}", last + 1)});
                if let Some(fields) = self.fields {
                    arguments["fields"] = fields.into();
                }
                note += &format!(" For the next part, call `{READ_MORE}` with {arguments}");
                result.meta.insert(
                    MORE.to_owned(),
                    json!({"name": READ_MORE, "arguments": arguments}),
                );
            }
            None => {
                let done = if result.is_error || result.meta.contains_key(PREVIEWED) {
                    ""
                } else {
                    " The call succeeded, so do not repeat a change."
                };
                note += &format!(
                    "{done} The rest could not be stored, and is left out. To see it, ask for less at a time, or try again later."
                );
            }
        }
        let place = json!({"number": last, "count": count, "form": self.first.form, "depth": self.first.depth});
        result.meta.insert("mcp-axum/part".to_owned(), place);
        result.content.push(Content::text(&note));
        note
    }
}
