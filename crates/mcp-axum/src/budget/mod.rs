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
mod split;
mod stored;

use mcp_axum_protocol::{Content, ToolResult};
use note::{NOTE_BYTES, Shown};
pub(crate) use origin::Origin;
use part::Form;
pub(crate) use read::reading_first;
use serde_json::json;
use serde_json::value::RawValue;
use size::{block_size, sent_size};
use split::take_parts;
use stored::StoredReply;

use crate::call::{Call, PREVIEWED};
use crate::config::Spec;
use crate::error::Error;
use crate::routing::{LEAST_BUDGET, MORE};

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

/// Whether the text, files and structured content of a result of `tool` are over its budget, together.
pub(crate) fn is_over(result: &ToolResult, tool: &Spec, call: &Call) -> bool {
    let Some(budget) = budget(tool, call) else {
        return false;
    };
    let json = result
        .structured_content
        .as_ref()
        .map_or(0, |json| json.get().len());
    let total = |size: fn(&str) -> usize| {
        let blocks = result.content.iter().map(|block| block_size(block, size));
        RESPONSE_BYTES + json + blocks.sum::<usize>()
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
    let blocks = result
        .content
        .iter()
        .map(|block| block_size(block, str::len));
    let size = blocks.chain(json.map(str::len)).sum();
    let (handle, cut) = call.writing(size, || {
        take_parts(result, json, has_schema, room, limit)
            .map(|cut| (origin.handle(&cut, room), cut))
    })?;
    let first = cut
        .parts
        .first()
        .ok_or_else(|| Error::internal("a long reply has no parts"))?;
    let text = first.through(first, &cut.text[..first.length]);

    let may_exist = origin.stored_as.is_some();
    let is_preview = result.meta.contains_key(PREVIEWED);
    let storing = async {
        let (who, permission) = (
            call.principal.as_ref(),
            origin.permission(tool, call, &handle)?,
        );
        let reply = StoredReply::new(permission, &handle, &cut, room, is_preview);
        reply
            .store(&call.runtime, who, (&handle, may_exist), &cut)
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
    result.content.splice(..0, first.form.block(text.clone())?);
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
