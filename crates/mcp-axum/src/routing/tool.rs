use std::time::Duration;

use http::{HeaderName, StatusCode};
use mcp_axum_protocol::ToolResult;
use serde_json::Value;

use super::Entry;
use super::definition::{Definition, entry_settings};
use crate::config::{Arguments, Kind, TaskSupport, TaskUse};
use crate::error::BuildError;
use crate::handler::{Erased, Handler, IntoReply, erase, request_extractor, url_extractor};

/// A function that a model can call.
///
/// ```
/// use axum::Json;
/// use mcp_axum::{McpRouter, Tool};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Pair {
///     a: i32,
///     b: i32,
/// }
///
/// async fn add(Json(Pair { a, b }): Json<Pair>) -> String {
///     (i64::from(a) + i64::from(b)).to_string()
/// }
///
/// let tools: McpRouter = McpRouter::new().tool(Tool::new("add", "Add two numbers.", add).read_only());
/// ```
#[derive(Debug)]
#[must_use]
pub struct Tool<S = ()>(pub(super) Definition<S>);

impl<S: Clone + Send + Sync + 'static> Tool<S> {
    /// A tool whose schemas follow from the handler's types. `name` is 1 to 128 characters of
    /// `A-Z`, `a-z`, `0-9`, `_`, `-` and `.`. Its [`title`](Self::title) is by default the words of its name.
    ///
    /// In a derived schema an integer has no `format`, and a range wider than ±(2^53 − 1) is enforced
    /// though not advertised. A tuple has `items` beside `prefixItems`. With no `Json<T>` the arguments
    /// are an object with no properties. Output that is not an object has no output schema.
    ///
    /// A result that does not fit its derived schema, as when a NaN becomes `null`, is still sent, and
    /// a warning names the tool and the field. A tool's first 100 results are checked, and then one in 100.
    pub fn new<H, T>(name: impl Into<String>, description: impl Into<String>, handler: H) -> Self
    where
        H: Handler<T, S>,
        H::Output: IntoReply<ToolResult>,
        T: 'static,
    {
        let handler = erase(handler, |call, result: ToolResult| {
            call.check_output(&result)?;
            Ok(result.into())
        });
        let mut definition = Definition::new::<H, T>(Kind::Tool, name.into(), handler);
        definition.spec.listing["description"] = description.into().into();
        definition.spec.stray_url_extractor =
            H::EXTRACTORS.iter().find_map(|name| url_extractor(name()));
        definition.spec.hands_off = H::Output::HANDS_OFF;
        definition.spec.reads_request = H::EXTRACTORS
            .iter()
            .find_map(|name| request_extractor(name()));
        if let Some(schema) = H::Output::output_schema() {
            definition.spec.listing["outputSchema"] = schema;
        }
        Self(definition)
    }

    /// A tool with this input schema and handler, or one that `build` refuses with the problem.
    pub(crate) fn composed(
        name: String,

        reads_request: Option<&'static str>,
        composed: Result<(Value, Erased<S>), String>,
    ) -> Self {
        let mut tool = Self::new(name, "", async || StatusCode::NOT_IMPLEMENTED);

        tool.0.spec.reads_request = reads_request;
        tool.0.spec.arguments = Arguments::Composed(composed.map(|(schema, handler)| {
            tool.0.handler = handler;
            schema
        }));
        tool
    }

    /// Keeps the schemas of the handler that it was made with, and replaces that handler.
    pub(crate) fn served_by(mut self, handler: Erased<S>) -> Self {
        self.0.handler = handler;
        self
    }

    /// Replaces the name.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.0.spec.name = name.into().into();
        self
    }

    /// Replaces the description.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.0.spec.listing["description"] = description.into().into();
        self
    }

    /// Checks the tool's name and schemas now, as [`build`](crate::McpBuilder::build) will.
    pub fn check(&self) -> Result<(), BuildError> {
        Entry::check_tool(&self.0.spec)
    }

    entry_settings!();

    /// At an endpoint that takes tokens, requires all the scopes of any one of these sets, as an
    /// OpenAPI document's `security` does. [`scope`](Self::scope), [`public`](Self::public) and
    /// [`any_signed_in_caller`](Self::any_signed_in_caller) replace them.
    pub fn default_scopes(mut self, sets: Vec<Vec<String>>) -> Self {
        self.0.spec.default_scopes = sets;
        self
    }

    /// Lets any signed-in caller use a tool that may write, whatever its token's scopes. Where the
    /// endpoint offers scopes, such a tool needs either this or a [`scope`](Self::scope).
    pub fn any_signed_in_caller(mut self) -> Self {
        self.0.spec.access.any_signed_in_caller = true;
        self
    }

    /// Says that the handler's `Path` or `Query` is meant to read the endpoint's own URL, as a
    /// tenant under `Router::nest("/{tenant}", …)`. Without this they are a build error, since they
    /// never hold a tool's arguments.
    pub fn reads_endpoint_url(mut self) -> Self {
        self.0.spec.stray_url_extractor = None;
        self.0.spec.reads_endpoint_url = true;
        self
    }

    pub(crate) fn passing_headers(mut self, headers: &[HeaderName]) -> Self {
        self.0.spec.passed_headers = headers.to_vec();
        self
    }

    /// Replaces the derived input schema with one known only at run time, which is advertised as
    /// it is given, and enforced. The handler usually takes `Json<serde_json::Value>`.
    pub fn input_schema(mut self, schema: Value) -> Self {
        self.0.spec.arguments = Arguments::Given(schema);
        self
    }

    /// Replaces the derived output schema. A result that does not fit it is an internal error. On a
    /// route tool it describes the reply after shaping; see [`Route::output_schema`](crate::route::Route::output_schema).
    pub fn output_schema(mut self, mut schema: Value) -> Self {
        if matches!(self.0.spec.arguments, Arguments::Composed(_)) {
            crate::schema::allow_withheld(&mut schema);
        }
        self.0.spec.output_schema = Some(schema);
        self
    }

    /// Adds the tool to a group, which a client can pick with `?toolsets=` at an endpoint that has
    /// [`narrow_by_url`](crate::McpBuilder::narrow_by_url). Letter case does not count. A group is only
    /// a label; a tenant's own tools are in [`toolset`](crate::toolset).
    pub fn toolset(mut self, name: &str) -> Self {
        self.0.spec.join_group(name);
        self
    }

    /// Keeps the tool in the list, at an endpoint that puts the others behind search.
    pub fn pinned(mut self) -> Self {
        self.0.spec.pinned = true;
        self
    }

    #[cfg(feature = "search")]
    pub(crate) fn with_role(mut self, role: crate::config::SearchRole) -> Self {
        self.0.spec.role = role;
        self
    }

    /// Tells clients that the tool changes nothing. The read-only view and search trust it too.
    pub fn read_only(self) -> Self {
        self.hint("readOnlyHint", true)
    }

    /// Tells clients whether the tool may destroy data. By default any tool that may write does.
    pub fn destructive(self, destructive: bool) -> Self {
        self.hint("destructiveHint", destructive)
    }

    /// Tells clients whether the tool reaches outside systems. By default it does.
    pub fn open_world(self, open_world: bool) -> Self {
        self.hint("openWorldHint", open_world)
    }

    /// Tells clients that repeating a call has no further effect. This is a hint only, for a tool
    /// that is so by nature; [`idempotent`](Self::idempotent) makes a tool so.
    pub fn idempotent_hint(self) -> Self {
        self.hint("idempotentHint", true)
    }

    fn hint(mut self, name: &str, value: bool) -> Self {
        self.0.spec.listing["annotations"][name] = value.into();
        self
    }

    /// Makes retries safe. The tool gains a required `idempotency_key` argument, and a call that
    /// repeats a key gets the first result and does not run. A started call finishes even if the
    /// client leaves. The builder needs a [`store`](crate::McpBuilder::store).
    ///
    /// A key has 1 to 255 characters, and belongs to its principal, tenant and tool. Arguments are
    /// compared after their repair, whatever their order and spacing: `1.0` is `1`, and a null member is
    /// an absent one. A key whose transaction is open on another instance has the status `unused`.
    ///
    /// A stored result is refused wherever its call would now be, as far as the library can know:
    ///
    /// | Checked again | Replay | Status tool | `tasks/get` | REST replay |
    /// |---|---|---|---|---|
    /// | The tool's scopes and `visible_if`, as they are now | Yes | Yes | Yes | |
    /// | Scopes that the first call passed with `Principal::require_scope` | Yes | Yes | Yes | Yes |
    /// | The tool's layers | Yes | Yes | Yes | Those outside the idempotency layer |
    /// | Extractors | Those before `Tx` | No | No | No |
    ///
    /// An older client that resumes a stream meets the first two rows. So that its layers can see the
    /// first call again, a tool that has any keeps its arguments with the result, sealed: the smallest
    /// that fit in 16 KiB. The layers get `{}` if the sealing key is no longer accepted.
    pub fn idempotent(mut self) -> Self {
        self.0.spec.idempotent = true;
        self.idempotent_hint().finish_regardless()
    }

    pub(crate) fn looking_up_keys(mut self) -> Self {
        self.0.spec.looks_up_keys = true;
        self
    }

    pub(crate) fn using_tasks(mut self, purpose: TaskUse) -> Self {
        self.0.spec.task_use = Some(purpose);
        self
    }

    /// Lets a started call finish even if the client leaves.
    pub fn finish_regardless(mut self) -> Self {
        self.0.spec.finish_regardless = true;
        self
    }

    /// Runs calls as durable tasks, which a client polls. See [`task`](crate::task).
    pub fn task(mut self, support: TaskSupport) -> Self {
        self.0.spec.task = Some(support);
        self
    }

    /// Runs calls as tasks that survive their instance. When it dies or drains, or a run fails with
    /// an internal error, any instance runs the handler again with the same arguments and
    /// principal, and its last [`Checkpoint`](crate::task::Checkpoint). The builder needs a
    /// [`store`](crate::McpBuilder::store).
    ///
    /// No run sees the HTTP request's headers or extensions. A client without the Tasks extension
    /// waits for the result, unless the task is [`Required`](TaskSupport::Required).
    ///
    /// No token is stored. Each run checks the tool's scopes and schema again, and passes its operation
    /// layers, which see the headers and the `ClientAddress` only in the first run. `build` refuses an
    /// extractor for headers, cookies, the URL, the client's address or its token. One of your own that
    /// needs any of those fails in the first run.
    ///
    /// A run that had begun when its instance died counts against `task_attempts`, and one that was
    /// still waiting does not. The pause after a failed run doubles up to about a minute. A run that
    /// asks what an earlier one asked gets the same answer, or goes on waiting for it. The task uses up
    /// its idempotency key however it ends, since a run may have done part of the work.
    pub fn resumable(mut self) -> Self {
        self.0.spec.resumable = true;
        self.0.spec.task.get_or_insert(TaskSupport::WithFallback);
        self
    }

    /// Leaves it to the handler to start the task, with [`Task::start`](crate::task::Task::start),
    /// so that it can first refuse, ask for input, or answer at once.
    pub fn task_starts_in_handler(mut self) -> Self {
        self.0.spec.task_starts_in_handler = true;
        self
    }

    /// Replaces the endpoint's [`task_time`](crate::Limits::task_time).
    pub fn task_time(mut self, limit: Duration) -> Self {
        self.0.spec.limits.task_time = Some(limit);
        self
    }

    /// Replaces the endpoint's [`stream_events`](crate::Limits::stream_events).
    pub fn stream_events(mut self, limit: usize) -> Self {
        self.0.spec.limits.stream_events = Some(limit);
        self
    }

    /// Replaces the endpoint's [`stream_size`](crate::Limits::stream_size).
    pub fn stream_size(mut self, limit: usize) -> Self {
        self.0.spec.limits.stream_size = Some(limit);
        self
    }
}
