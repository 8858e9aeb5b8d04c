//! Runs a call inside another one's transaction, through every check that a call of its own meets.

use std::sync::Arc;

use http::StatusCode;
use http::request::Parts;
use mcp_axum_protocol::ToolResult;
use serde_json::{Value, json};

use crate::call::{Call, Unit};
use crate::config::{Consent, Spec};
use crate::dispatch::by_name::address_to;
use crate::dispatch::path::{Request, enter};
use crate::dispatch::{Server, Serving, arguments, reply};
use crate::error::Error;
use crate::routing::Entry;
use crate::schema;
use crate::wire::Envelope;

/// What a step has of the call around it.
#[derive(Clone)]
pub(in crate::dispatch) struct Step {
    /// Its transaction is open.
    pub(in crate::dispatch) unit: Arc<Unit>,
    pub(in crate::dispatch) consent: Consent,
}

impl Step {
    /// The plan was checked before it began, but the catalogue may have changed since.
    pub(in crate::dispatch) fn check(&self, tool: &Spec, arguments: &Value) -> Result<(), Error> {
        let rules = &tool.oversight;
        let is_admitted = rules.in_plans || (rules.previews && self.unit.is_preview());
        if is_admitted && rules.needed(Some(arguments)) <= self.consent {
            return Ok(());
        }
        Err(Error::refused_input(format!(
            "`{}` has changed since the plan was checked.",
            tool.name
        )))
    }
}

/// Makes the calls of one request's steps.
pub(super) struct Steps<'a> {
    server: Arc<Server>,
    call: &'a Call,
    parts: &'a Parts,
    params: Value,
}

impl<'a> Steps<'a> {
    pub(super) fn of(call: &'a Call, parts: &'a Parts) -> Result<Self, Error> {
        let serving = parts.extensions.get::<Serving>();
        let server = serving
            .ok_or_else(|| Error::internal("a layer has removed the request's extensions"))?;
        // Neither the answers to the call's own questions, nor its progress token, are a step's.
        let mut meta = call.envelope.params_value()?["_meta"].take();
        meta.as_object_mut()
            .map(|meta| meta.remove("progressToken"));
        let params = if meta.is_null() {
            json!({})
        } else {
            json!({"_meta": meta})
        };
        Ok(Self {
            server: server.server.clone(),
            call,
            parts,
            params,
        })
    }

    /// The tool of this name, if the caller may use it.
    pub(super) async fn tool(&self, name: &str) -> Result<Arc<Entry>, Error> {
        let who = self.call.principal.as_ref();
        let catalogue = self
            .server
            .catalogue
            .for_caller(who, &self.parts.extensions);
        let tool = catalogue.tool(name).await?.filter(|tool| !tool.app_only);
        let tool = tool.ok_or_else(|| Error::refused_input("there is no such tool"))?;
        tool.spec
            .access
            .authorize(who, self.call.runtime.settings.policy)?;
        self.call.runtime.check_switches(who, Some(&tool.spec))?;
        Ok(tool)
    }

    /// The arguments as the tool's handler would get them.
    pub(super) fn read(&self, tool: &Entry, given: &Value) -> Result<Value, Error> {
        let (call, envelope) = (self.call, self.envelope(&tool.spec.name, given)?);
        let who = call.principal.as_ref();
        let size = schema::checked_size(envelope.body_size(), tool.spec.schema_nodes);
        let read = || {
            arguments::read(
                &call.runtime,
                tool,
                &self.parts.headers,
                &envelope,
                who,
                Value::Null,
                true,
            )
        };
        Ok(call.reading(size, read)?.arguments)
    }

    fn envelope(&self, tool: &str, arguments: &Value) -> Result<Envelope, Error> {
        self.call
            .envelope
            .as_call_with(self.params.clone(), tool, arguments)
    }

    pub(super) async fn run(
        &self,
        step: Step,
        tool: &str,
        arguments: &Value,
    ) -> Result<ToolResult, Error> {
        let (envelope, mut parts) = (
            self.envelope(tool, arguments)?,
            Box::new(self.parts.clone()),
        );
        address_to(&envelope, &mut parts)?;
        let unit = step.unit.clone();
        unit.begin_step();
        let (who, step) = (self.call.principal.clone(), Some(Box::new(step)));
        let (ticket, _, admitted) = enter(
            &self.server,
            Request {
                parts,
                envelope,
                who,
                step,
            },
        )
        .await;
        let mut outcome = reply::run_step(admitted, ticket).await?;
        if unit.has_failed_step() && outcome.tool_result().is_some_and(|it| !it.is_error) {
            return Err(Error::refused_input(
                "its handler did not finish, whatever its layers answered",
            ));
        }
        outcome.tool_result_mut().map(std::mem::take).ok_or_else(|| {
            Error::refused_input(format!("`{tool}` asks for input, which it cannot do in a plan or a preview for approval."))
        })
    }
}

/// What a step's result is among those of its plan, and its length.
pub(super) fn value_of(call: &Call, result: &ToolResult) -> Result<(Value, usize), Error> {
    let text = match &result.structured_content {
        _ if result.is_error => {
            return Err(Error::readable(
                StatusCode::UNPROCESSABLE_ENTITY,
                text_of(result),
            ));
        }
        Some(json) => json.get().to_owned(),
        None => text_of(result),
    };
    let length = text.len();
    let json = call.reading(length, || serde_json::from_str(&text));
    Ok((json.unwrap_or(Value::String(text)), length))
}

/// The text blocks of a result.
pub(super) fn text_of(result: &ToolResult) -> String {
    let blocks: Vec<_> = result
        .content
        .iter()
        .filter_map(|block| block.as_text())
        .collect();
    blocks.join("\n")
}
