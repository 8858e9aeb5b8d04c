//! Idempotency as a tool sees it: a key among the arguments, and a tool result in the record.

use axum::extract::{FromRequestParts, RawPathParams};
use futures_util::FutureExt;
use http::request::Parts;
use mcp_axum_protocol::ToolResult;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{Call, Unit, Verdict};
use crate::auth::Principal;
use crate::error::Error;
use crate::schema::fold;
use crate::state::{Key, LONGEST_KEY};
use crate::task::run::{JobRun, store_hand_off};
use crate::util::{digest, hex};
use crate::wire::{Outcome, frame};

const ARGUMENT: &str = "idempotency_key";

/// The `_meta` entry that marks a result as a replay.
pub(crate) const REPLAYED: &str = "mcp-axum/replayed";

pub(crate) fn add_key_argument(schema: &mut Value) -> Result<(), String> {
    if schema["properties"].get(ARGUMENT).is_some() {
        return Err(format!(
            "`idempotent` adds the `{ARGUMENT}` argument, so remove that field; the `IdempotencyKey` extractor gives the key"
        ));
    }
    schema["properties"][ARGUMENT] = json!({
        "type": "string",
        "minLength": 1,
        "maxLength": LONGEST_KEY,
        "description": "A new unique string, such as a UUID, for each action. To retry an action, send the same key and arguments again: it will not happen twice.",
    });
    schema["required"] = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .cloned()
        .chain([ARGUMENT.into()])
        .collect();
    Ok(())
}

/// Gives the key its own name if it came under one other spelling, and says whether it did.
pub(crate) fn respell_key(arguments: &mut Value, schema: &Value) -> bool {
    let Some(members) = (arguments.as_object_mut()).filter(|all| !all.contains_key(ARGUMENT))
    else {
        return false;
    };
    let folded = fold(ARGUMENT);
    let is_key = |name: &&String| fold(name) == folded && schema["properties"].get(name).is_none();
    let names: Vec<_> = members.keys().filter(is_key).take(2).cloned().collect();
    let [name] = &names[..] else { return false };
    let key = members.remove(name).unwrap_or_default();
    members.insert(ARGUMENT.to_owned(), key);
    true
}

/// Takes the key out of the arguments, which the handler's type then never sees. The error is a
/// fault of the arguments.
pub(crate) fn take_key(
    arguments: &mut Value,
    who: Option<&Principal>,
    tool: &str,
) -> Result<Key, String> {
    let key = match arguments
        .as_object_mut()
        .and_then(|arguments| arguments.remove(ARGUMENT))
    {
        Some(Value::String(key)) => key,
        None | Some(Value::Null) => return Err(format!("`{ARGUMENT}` is required")),
        Some(_) => return Err(format!("`{ARGUMENT}` must be a string")),
    };
    Key::new(who, tool, &key, fingerprint(arguments))
        .map_err(|_| format!("`{ARGUMENT}` must be 1 to {LONGEST_KEY} characters long"))
}

/// Takes the key out of a call that uses none: a preview, or a step of a plan.
pub(crate) fn drop_key(arguments: &mut Value) {
    arguments
        .as_object_mut()
        .map(|members| members.remove(ARGUMENT));
}

/// Binds the key to the arguments as they were repaired.
pub(crate) fn restate_key(key: &mut Key, repaired: &Value) {
    let repaired = hex::encode(fingerprint(repaired));
    key.request_as_sent = Some(std::mem::replace(&mut key.request, repaired));
}

/// Adds to the fingerprint what the endpoint's URL says, such as the tenant in `/{tenant}/mcp`, so
/// that a call at another URL is not taken for a retry.
pub(crate) fn bind_key_to_url(key: &mut Key, parts: &mut Parts, with_query: bool) {
    if let Some(bound) = bound_to_url(key.request.as_bytes(), parts, with_query) {
        key.request_without_url = Some(std::mem::replace(&mut key.request, hex::encode(bound)));
    }
}

/// A digest of `request` with what the URL says, if that says anything.
pub(crate) fn bound_to_url(
    request: &[u8],
    parts: &mut Parts,
    with_query: bool,
) -> Option<digest::Digest> {
    let params = RawPathParams::from_request_parts(parts, &()).now_or_never();
    let params = params.and_then(Result::ok);
    let values = params.iter().flatten().map(|(_, value)| value);
    let mut said: Vec<_> = values
        .chain(parts.uri.query().filter(|_| with_query))
        .map(str::as_bytes)
        .collect();
    said.first()?;
    said.push(request);
    Some(digest::of(&said))
}

fn fingerprint(arguments: &Value) -> digest::Digest {
    digest::of_json_without_nulls(arguments)
}

pub(crate) fn replay(recorded: &RawValue) -> Result<Outcome, Error> {
    let result: ToolResult = serde_json::from_str(recorded.get()).map_err(Error::internal)?;
    Ok(result.meta(REPLAYED, true).into())
}

/// Ends the call's unit of work by how its handler ended.
pub(crate) async fn settle(
    call: &Call,
    unit: &Unit,
    mut result: Result<Outcome, Error>,
) -> Result<Outcome, Error> {
    let size = result.as_ref().map_or(0, Outcome::expected_size);
    let verdict = call.writing(size, || judge(call, unit, &result));
    let verdict = verdict.unwrap_or_else(|error| {
        // Outside a transaction the work stands, and a retry must learn that.
        let text = format!("The call finished, but its result could not be sent: {error}.");
        result = Err(error);
        to_raw_value(&ToolResult::error(text)).map_or(Verdict::Interrupted, Verdict::Failed)
    });
    if let Some((job, claim)) = call.job() {
        let result = JobRun::settle(call, claim, unit, verdict).await.and(result);
        job.note(&result);
        return result;
    }
    if matches!(verdict, Verdict::Succeeded(_)) {
        store_hand_off(call, unit).await?;
    }
    let did_nothing = matches!(verdict, Verdict::DidNothing);
    unit.finish(verdict).await?;
    if did_nothing {
        call.restore_approval().await?;
    }
    if let Some(result) = result
        .iter_mut()
        .find_map(Outcome::tool_result_mut)
        .filter(|_| unit.is_preview())
    {
        super::preview::mark_preview(result);
    }
    result
}

fn judge(call: &Call, unit: &Unit, result: &Result<Outcome, Error>) -> Result<Verdict, Error> {
    let recorded = |result: &ToolResult| {
        if unit.key().is_none() && !unit.is_transactional() && call.job().is_none() {
            return Ok(Box::default());
        }
        let json = to_raw_value(result).map_err(Error::internal)?;
        frame::check_stored_size(&json, call.limits.result_size, call.has_budget()).map(|()| json)
    };
    Ok(match result {
        Ok(outcome) => match outcome.tool_result() {
            Some(result) if result.is_error => Verdict::Failed(recorded(result)?),
            Some(result) => Verdict::Succeeded(recorded(result)?),
            None if outcome.result_type() == "complete" => Verdict::Succeeded(Box::default()),
            None => Verdict::DidNothing,
        },
        Err(error) => match (
            Verdict::of_failure(error.status(), error.effect()),
            error.clone().into_tool_result(),
        ) {
            // A code of the handler's own says nothing of what it did.
            (_, Err(error)) if error.is_custom() => Verdict::Interrupted,
            (Some(verdict), _) => verdict,
            (None, Ok(result)) => Verdict::Failed(recorded(&result)?),
            (None, Err(_)) => Verdict::Interrupted,
        },
    })
}
