//! Keeps a tool's result within its budget, and gives the rest in parts.
//!
//! A result is cut last, on its way to the client. So layers, idempotency records and tasks all
//! have the whole of it, and a part holds nothing that was withheld or that a layer took out.

mod cut;
mod note;
mod origin;
mod part;
mod read;
mod size;
mod stored;

use mcp_axum_protocol::{Content, ToolResult};
use note::{NOTE_BYTES, Shown};
pub(crate) use origin::Origin;
use part::{Form, Parts};
pub(crate) use read::reading_first;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;
use size::sent_size;
use stored::StoredReply;

use crate::call::{Call, PREVIEWED};
use crate::config::Spec;
use crate::error::Error;
use crate::routing::{LEAST_BUDGET, MORE};
use crate::wire::frame;

/// What a text block takes around its text.
const BLOCK_BYTES: usize = r#"{"type":"text","text":""},"#.len();
/// What a response takes around its content.
const RESPONSE_BYTES: usize = 200;

/// The budget for a result of `tool` in the reply to `call`.
fn budget(tool: &Spec, call: &Call) -> Option<usize> {
    // A tool that looks a result up sends it as text and as structured content, inside its own.
    let is_wrapped = call.spec.as_ref().is_some_and(|own| own.name != tool.name);
    tool.reply_budget.map(|budget| {
        if is_wrapped {
            (budget / 3).max(LEAST_BUDGET)
        } else {
            budget
        }
    })
}

/// Whether the text and structured content of a result of `tool` are over its budget, together.
pub(crate) fn is_over(result: &ToolResult, tool: &Spec, call: &Call) -> bool {
    let Some(budget) = budget(tool, call) else {
        return false;
    };
    let json = result
        .structured_content
        .as_ref()
        .map_or(0, |json| json.get().len());
    let total = |size: fn(&str) -> usize| {
        let texts = result.content.iter().filter_map(Content::as_text);
        RESPONSE_BYTES + json + texts.map(|text| BLOCK_BYTES + size(text)).sum::<usize>()
    };
    // No escape is longer than six bytes.
    total(|text| 6 * text.len()) > budget && (total(str::len) > budget || total(sent_size) > budget)
}

/// Makes a result that [`is_over`] its budget fit. It fails only for one over `result_size`.
pub(crate) async fn shorten(
    result: &mut ToolResult,
    tool: &Spec,
    call: &Call,
    origin: Origin,
) -> Result<(), Error> {
    let Some(budget) = budget(tool, call) else {
        return Ok(());
    };
    let has_schema = tool.output_schema.is_some() || tool.listing.get("outputSchema").is_some();
    let structured = result.structured_content.take();
    // Text is what every client reads, so a copy that no schema asks for is the first to go.
    if !has_schema {
        if let Some(json) = structured.as_ref().map(|json| json.get())
            && !result
                .content
                .iter()
                .any(|block| block.as_text() == Some(json))
        {
            result.content.insert(0, Content::text(json));
        }
        if !is_over(result, tool, call) {
            return Ok(());
        }
    }
    let json = structured.as_ref().map(|json| json.get());
    let room = budget - NOTE_BYTES;
    let limit = tool.limits.or(&call.runtime.settings.limits).result_size;
    let size = result
        .content
        .iter()
        .filter_map(Content::as_text)
        .chain(json)
        .map(str::len)
        .sum();
    let cut = call.writing(size, || take_parts(result, json, has_schema, room, limit))?;
    let first = cut
        .parts
        .first()
        .ok_or_else(|| Error::internal("a long reply has no parts"))?;
    let text = first.through(first, &cut.text[..first.length]);

    let (handle, may_exist) = (origin.new_handle(room), origin.stored_as.is_some());
    let is_preview = result.meta.contains_key(PREVIEWED);
    let storing = async {
        let reply = StoredReply::new(
            origin.permission(tool, call, &handle)?,
            &cut,
            room,
            is_preview,
        );
        reply
            .store(
                &call.runtime,
                call.principal.as_ref(),
                (&handle, may_exist),
                &cut,
            )
            .await
    };
    let is_stored = cut.parts.len() == 1
        || storing.await.unwrap_or_else(|error| {
            tracing::warn!(
                ?error,
                tool = &*tool.name,
                "the rest of a long reply could not be stored"
            );
            false
        });
    result.content.insert(0, Content::text(&text));
    let shown = Shown {
        first,
        last: first,
        numbers: [1, 1],
        count: cut.parts.len(),
        handle: is_stored.then_some(&*handle),
        fields: None,
    };
    let note = shown.add_to(result);
    if let Some(json) = json.filter(|_| has_schema) {
        result.structured_content = Some(as_structured(
            text,
            first.form,
            json.starts_with('{'),
            &note,
        )?);
    }
    Ok(())
}

/// Takes the long content out of a result, and cuts it. Short texts and other blocks stay.
fn take_parts(
    result: &mut ToolResult,
    structured: Option<&str>,
    has_schema: bool,
    room: usize,
    limit: usize,
) -> Result<Parts, Error> {
    let (mut long, mut spare) = (Vec::new(), room / 4);
    for block in std::mem::take(&mut result.content) {
        let size = |text: &str| {
            BLOCK_BYTES
                + if text.len() > spare {
                    text.len()
                } else {
                    sent_size(text)
                }
        };
        match block
            .as_text()
            .map(|text| (Some(text) == structured, spare.checked_sub(size(text))))
        {
            Some((true, _)) => {}
            Some((_, None)) => long.push(block),
            kept => {
                spare = kept.and_then(|(_, left)| left).unwrap_or(spare);
                result.content.push(block);
            }
        }
    }
    let mut texts: Vec<_> = long.iter().filter_map(Content::as_text).collect();
    let length = texts.iter().copied().chain(structured).map(str::len).sum();
    frame::check_size(length, limit)?;

    let first_room = room - (room / 4 - spare);
    let is_json = |text: &str| {
        text.trim_start().starts_with(['{', '[', '"'])
            && serde_json::from_str::<IgnoredAny>(text).is_ok()
    };
    let mut cut = match structured {
        // The first part is sent twice, and so is its note.
        Some(json) if has_schema => Parts::of_json(json, (first_room - NOTE_BYTES / 2) / 2, room),
        Some(json) => Parts::of_json(json, first_room, room),
        None if texts.first().is_some_and(|text| is_json(text)) => {
            Parts::of_json(texts.remove(0).trim(), first_room, room)
        }
        None => Parts::default(),
    };
    cut.add_text(&texts.join("\n"), first_room, room);
    Ok(cut)
}

/// The first part as structured content. An object holds the note too, since some clients show
/// their model nothing else.
fn as_structured(
    mut part: String,
    form: Form,
    is_object: bool,
    note: &str,
) -> Result<Box<RawValue>, Error> {
    if is_object {
        let members = part
            .get(1..part.len() - 1)
            .filter(|it| form == Form::Json && !it.trim().is_empty());
        let members = members
            .map(|members| format!("{members},"))
            .unwrap_or_default();
        part = format!(r#"{{{members}"{MORE}":{}}}"#, json!(note));
    }
    RawValue::from_string(part).map_err(Error::internal)
}
