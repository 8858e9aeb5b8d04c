//! The tool that runs several calls in one transaction.

use std::sync::Arc;
use std::time::Duration;

use mcp_axum_protocol::ToolResult;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::step::{Step, Steps, value_of};
use super::{Needs, references};
use crate::error::Error;
use crate::handler::{self, Erased, Invocation};
use crate::routing::Tool;
use crate::schema;
use crate::wire::{Outcome, frame};

/// It holds a transaction for all of its time.
const PLAN_TIME: Duration = Duration::from_secs(30);

#[derive(Deserialize, JsonSchema)]
struct Plan {
    /// The calls, in order.
    #[schemars(length(min = 1))]
    steps: Vec<PlannedCall>,
}

#[derive(Deserialize, JsonSchema)]
struct PlannedCall {
    /// The name of a tool that can be a step of a plan.
    tool: String,
    /// Its arguments, with no `idempotency_key`. Any value can be `{"$result": "/0/id"}`: a JSON
    /// Pointer into the results of the earlier steps, which are counted from 0.
    #[serde(default)]
    arguments: Option<Map<String, Value>>,
}

impl<S: Clone + Send + Sync + 'static> Tool<S> {
    /// A tool that runs several calls in one transaction, under one idempotency key: all of them or
    /// none. Its steps are tools that are [`in_plans`](Self::in_plans). It can be previewed.
    ///
    /// Each step passes its own scopes, checks, layers, quotas and audit. If any needs confirmation
    /// or approval, the whole plan is asked for once. A plan has at most
    /// [`plan_steps`](crate::Limits::plan_steps) steps and a [`call_time`](Self::call_time) of 30 s,
    /// and its results together fit its `result_size`.
    ///
    /// A tool that is not admitted, a missing scope or a wrong argument is refused before the first
    /// step. A step cannot ask for input, and one that has `needs_approval_if` and a `$result` always
    /// needs approval. Its result is its structured content, or else its text, with no reply budget.
    ///
    /// Each step has an `IdempotencyKey` of its own. It shares the plan's place in a
    /// `ConcurrencyLimitLayer` around both, and waits at most 1 s for a place in another. Add that layer
    /// by itself, not in a `ServiceBuilder`. On SQLite, a route's middleware cannot write outside `Tx`
    /// during a plan or a preview.
    pub fn plan(name: impl Into<String>) -> Self {
        let description = "Run several calls as one: either all of them happen, or none. \
                           Only tools whose description says so can be steps. It gives one result for each step.";
        let start: Erased<S> = Arc::new(|invocation, _| {
            handler::run(invocation.call.clone(), Box::pin(run(invocation)))
        });
        let results = json!({"type": "object", "properties": {"results": {"type": "array"}}, "required": ["results"]});
        Self::new(name, description, async |_: axum::Json<Plan>| ())
            .served_by(start)
            .output_schema(results)
            .running_plans()
            .idempotent()
            .with_preview()
            .any_signed_in_caller()
            .reads_endpoint_url()
            .call_time(PLAN_TIME)
    }
}

pub(super) fn steps_in(
    arguments: &Value,
) -> Result<impl ExactSizeIterator<Item = (String, Value)> + use<>, Error> {
    let Plan { steps } = schema::deserialize(arguments.clone())?;
    let read = |step: PlannedCall| {
        (
            step.tool.trim().to_owned(),
            step.arguments.unwrap_or_default().into(),
        )
    };
    Ok(steps.into_iter().map(read))
}

/// Why a plan, or one of its steps, cannot go on. The errors that it becomes keep the kind of its
/// cause, so that a client can still step up, or wait and retry.
pub(super) struct Failure {
    /// The step's index and tool.
    step: Option<(usize, String)>,
    cause: Error,
}

impl From<Error> for Failure {
    fn from(cause: Error) -> Self {
        Self { step: None, cause }
    }
}

impl Failure {
    pub(super) fn of_step(index: usize, tool: &str, cause: Error) -> Self {
        let step = Some((index, tool.to_owned()));
        Self { step, cause }
    }

    /// For a plan that has not begun, or is rolled back.
    pub(super) fn nothing_done(self) -> Error {
        let message = format!("{}. Nothing was done.", self.describe("failed"));
        self.cause.with_message(&message)
    }

    /// For a plan that has run already, or may be running.
    pub(super) fn withheld(self) -> Error {
        let message = format!(
            "This key has been used, so do not repeat the plan under another. Its result is withheld: {}.",
            self.describe("would now be refused")
        );
        self.cause.with_message(&message)
    }

    fn describe(&self, verb: &str) -> String {
        let cause = self.cause.message().trim_end_matches('.');
        match &self.step {
            Some((index, tool)) => format!("The step at index {index}, `{tool}`, {verb}: {cause}"),
            None => cause.to_owned(),
        }
    }
}

/// Refuses, before its first step, a plan that can be known to fail.
pub(super) async fn check(invocation: &Invocation) -> Result<Needs, Failure> {
    let Invocation {
        call,
        parts,
        arguments,
    } = invocation;
    let (planned, most) = (
        steps_in(arguments)?,
        call.runtime.settings.limits.plan_steps,
    );
    if planned.len() > most {
        let message = format!(
            "The plan has {} steps, and the limit `plan_steps` is {most}.",
            planned.len()
        );
        return Err(Error::refused_input(message).into());
    }
    let (steps, who) = (Steps::of(call, parts)?, call.principal.as_ref());
    let mut needs = Needs::none();
    for (index, (name, mut given)) in planned.enumerate() {
        let checked = async {
            let tool = steps.tool(&name).await?;
            if !tool.spec.oversight.in_plans {
                return Err(Error::refused_input(
                    "it cannot be a step of a plan, so call it by itself",
                ));
            }

            // Reading the plan's stored result then takes these scopes too.
            if let Some((who, scopes)) =
                who.and_then(|who| Some((who, tool.spec.access.scopes_held_by(who)?)))
            {
                scopes
                    .iter()
                    .try_for_each(|scope| who.require_scope(scope))?;
            }
            let are_known = !references::check(&mut given, index).map_err(Error::refused_input)?;
            if are_known {
                given = steps.read(&tool, &given)?;
            }
            needs.add(&tool.spec, given, are_known)
        };
        checked
            .await
            .map_err(|cause| Failure::of_step(index, &name, cause))?;
    }
    Ok(needs)
}

async fn run(
    Invocation {
        call,
        parts,
        arguments,
    }: Invocation,
) -> Result<Outcome, Error> {
    let (planned, steps) = (steps_in(&arguments)?, Steps::of(&call, &parts)?);
    call.begin_transaction().await;
    let step = Step {
        unit: call.unit().clone(),
        consent: call.consent(),
    };
    let (mut results, mut size) = (json!([]), 0);
    for (index, (name, mut arguments)) in planned.enumerate() {
        let ran = async {
            let room = call.runtime.settings.limits.body_size;
            references::fill(&mut arguments, &results, room).map_err(Error::refused_input)?;
            let result = steps.run(step.clone(), &name, &arguments).await?;
            let (value, length) = value_of(&call, &result)?;
            // The reply has each result twice: as structured content, and as text.
            size += 2 * length;
            frame::check_size(size, call.limits.result_size)?;
            Ok(value)
        };
        let result = ran
            .await
            .map_err(|cause| Failure::of_step(index, &name, cause).nothing_done())?;
        if let Value::Array(results) = &mut results {
            results.push(result);
        }
    }
    Ok(ToolResult::json(&json!({"results": results}))
        .map_err(Error::internal)?
        .into())
}
