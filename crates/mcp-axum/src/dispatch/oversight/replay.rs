//! Shows a plan's stored results to the layers of its steps.

use http::request::Parts;
use mcp_axum_protocol::ToolResult;
use serde_json::{Value, json};

use super::plan::{Failure, steps_in};
use super::references;
use super::step::{Steps, value_of};
use crate::call::Call;
use crate::error::Error;
use crate::wire::Outcome;

/// Each step's layers can refuse its result or change it, as in a replay of that tool alone.
pub(in crate::dispatch) async fn recheck_steps(
    (call, parts): (&Call, &Parts),
    plan: &Value,
    mut stored: Outcome,
) -> Result<Outcome, Error> {
    let Some(result) = stored.tool_result_mut() else {
        return Ok(stored);
    };
    let Some(json) = &result.structured_content else {
        return Ok(stored);
    };
    let mut whole: Value = serde_json::from_str(json.get()).map_err(Error::internal)?;
    let (first, steps) = (whole["results"].clone(), Steps::of(call, parts)?);
    let unread = |_| {
        Error::refused_input(
            "The plan has run. To get its result, repeat its call with the same key.",
        )
    };
    for (index, (name, mut arguments)) in steps_in(plan).map_err(unread)?.enumerate() {
        let rechecked = async {
            let tool = steps.tool(&name).await?;
            let Some(value) = (whole["results"].get_mut(index)).filter(|_| tool.chain.has_layers())
            else {
                return Ok(());
            };
            let room = call.runtime.settings.limits.body_size;
            references::fill(&mut arguments, &first, room).map_err(Error::refused_input)?;
            let given = match &*value {
                Value::String(text) => ToolResult::text(text),
                json => ToolResult::json(json).map_err(Error::internal)?,
            };
            let arguments = steps.read(&tool, &arguments)?;
            let outcome = (tool.chain)
                .recheck((call, parts), &name, arguments, given.into())
                .await?;
            *value = value_of(call, &outcome.tool_result().cloned().unwrap_or_default())?.0;
            Ok(())
        };
        rechecked
            .await
            .map_err(|cause| Failure::of_step(index, &name, cause).withheld())?;
    }
    if whole["results"] != first {
        let meta = std::mem::take(&mut result.meta);
        *result =
            ToolResult::json(&json!({"results": whole["results"]})).map_err(Error::internal)?;
        result.meta = meta;
    }
    Ok(stored)
}
