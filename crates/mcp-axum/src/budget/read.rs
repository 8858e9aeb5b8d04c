//! Gives a further part, to a caller whose call would still pass.

use std::sync::Arc;

use mcp_axum_protocol::{Content, ToolResult};
use serde::Deserialize;
use serde_json::json;

use super::note::Shown;
use super::origin::{Origin, sealing_context};
use super::part::{CutReply, Form};
use super::size::sent_size;
use super::stored::StoredReply;
use crate::auth::require_all;
use crate::call::mark_preview;
use crate::error::Error;
use crate::operation::{Chain, Next, Operation, from_fn, layered};
use crate::routing::{Catalogue, FoundPart, ReadMore};
use crate::util::selection::{Selection, clean_path};

/// Reads the part before the layers of `chain`. Inside them, a concurrency limit that the two
/// tools share would wait for itself.
pub(crate) fn reading_first(catalogue: &Catalogue, chain: &Chain) -> Arc<Chain> {
    let catalogue = catalogue.clone();
    chain.inside(layered(from_fn(
        move |mut operation: Operation, next: Next| {
            let catalogue = catalogue.clone();
            async move {
                let found = read(&catalogue, &mut operation).await;
                operation.parts.extensions.insert(FoundPart(found));
                next.run(operation).await
            }
        },
    )))
}

/// The same for every cause, so that it tells nothing of another caller's reply.
fn gone() -> Error {
    Error::refused_input(
        "This cursor has expired, or is not valid. Repeat the call that gave it. \
         If that call changed something, repeat it only with the same `idempotency_key`, or read the data with another tool.",
    )
}

async fn read(catalogue: &Catalogue, operation: &mut Operation) -> Result<ToolResult, Error> {
    let Operation {
        call,
        parts,
        arguments,
        ..
    } = operation;
    let (runtime, who) = (&*call.runtime, call.principal.as_ref());
    let asked = ReadMore::deserialize(&*arguments).map_err(Error::invalid_arguments)?;
    let cursor = asked.cursor.trim().to_ascii_lowercase();
    let (handle, number) = cursor.split_once('.').ok_or_else(gone)?;
    let reply = StoredReply::find(runtime, who, handle)
        .await?
        .ok_or_else(gone)?;

    let permission = &reply.permission;
    let allowed = catalogue.for_caller(who, &parts.extensions);
    let tool = allowed.tool(&permission.tool).await?.ok_or_else(gone)?;
    if Origin::new(&tool.spec, call, parts).context_digest(handle) != permission.context {
        return Err(gone());
    }
    tool.spec.access.authorize(who, runtime.settings.policy)?;
    runtime.check_switches(who, Some(&tool.spec))?;
    require_all(who, &permission.scopes)?;

    let number = number
        .parse()
        .ok()
        .filter(|number| (1..=reply.count).contains(number));
    let number: usize = number.ok_or_else(|| {
        Error::invalid_arguments(format_args!(
            "`cursor` must end in a part's number, from 1 to {}",
            reply.count
        ))
    })?;
    let fields = asked
        .fields
        .iter()
        .flatten()
        .flat_map(|field| field.split(','));
    let fields: Vec<_> = fields
        .map(clean_path)
        .filter(|field| !field.is_empty())
        .collect();
    let most = if fields.is_empty() { 1 } else { usize::MAX };
    let cut = reply
        .read(runtime, number - 1, most)
        .await?
        .ok_or_else(gone)?;
    let first = &cut.parts[0];
    let (text, taken) = match fields.is_empty() || first.form != Form::Json {
        true => (first.through(first, &cut.text[..first.length]), 1),
        false => call.reading(cut.text.len(), || narrowed(&cut, &fields, reply.room))?,
    };
    let is_miss = first.form == Form::Json && has_none_of(&text, &fields);
    let mut result = ToolResult::new(first.form.block(text)?);
    if is_miss {
        result.content.push(Content::text(
            "None of these `fields` is here. To see all, use the same cursor without them.",
        ));
    }
    if reply.is_preview {
        mark_preview(&mut result);
    }
    let shown = Shown {
        first,
        last: &cut.parts[taken - 1],
        numbers: [number, number + taken - 1],
        count: reply.count,
        handle: Some(handle),
        fields: (!fields.is_empty()).then_some(&fields),
    };
    shown.add_to(&mut result);

    if !tool.chain.has_layers() {
        return Ok(result);
    }
    let open = |sealed: &String| {
        serde_json::from_slice(&runtime.sealer.open(&sealing_context(handle), sealed)?).ok()
    };
    let arguments = permission
        .arguments
        .as_ref()
        .map_or(Some(json!({})), open)
        .ok_or_else(gone)?;
    let checked = tool
        .chain
        .recheck((call, parts), &permission.tool, arguments, result.into());
    checked.await?.tool_result().cloned().ok_or_else(gone)
}

/// The chosen fields of as many parts as then fit in one, and how many those are.
fn narrowed(cut: &CutReply, fields: &[String], room: usize) -> Result<(String, usize), Error> {
    // Models name a field of the items with or without the path of their list.
    let lists = cut
        .parts
        .iter()
        .map(|part| &part.list)
        .filter(|list| !list.is_empty());
    let in_lists = lists.flat_map(|list| fields.iter().map(move |field| format!("{list}.{field}")));
    let mut paths: Vec<_> = in_lists.chain(fields.iter().cloned()).collect();
    paths.sort_unstable();
    paths.dedup();
    let selection = Selection::new(Some(&paths), &[]);
    let pick = |json: String| {
        selection
            .apply(&json)
            .map(|kept| kept.concat())
            .map_err(Error::internal)
    };
    // The note and `_meta` repeat the fields.
    let mut size = 2 * fields
        .iter()
        .map(|field| sent_size(field) + 5)
        .sum::<usize>();
    let (mut taken, mut end) = (0, 0);
    for part in cut.parts.iter().take_while(|part| part.form == Form::Json) {
        size += sent_size(&pick(
            part.through(part, &cut.text[end..end + part.length]),
        )?);
        if taken > 0 && size > room {
            break;
        }
        (taken, end) = (taken + 1, end + part.length);
    }
    Ok((
        pick(cut.parts[0].through(&cut.parts[taken - 1], &cut.text[..end]))?,
        taken,
    ))
}

/// Whether narrowed JSON surely lacks every field. Its items would then look empty.
fn has_none_of(json: &str, fields: &[String]) -> bool {
    let is_absent = |field: &String| {
        let name = field.rsplit('.').next().unwrap_or_default();
        // Other names may be written with escapes.
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        is_plain && !json.contains(&format!("{name}\":"))
    };
    !fields.is_empty() && fields.iter().all(is_absent)
}
