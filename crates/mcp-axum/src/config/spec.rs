//! Everything that was declared about one tool, resource, prompt or method.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::HeaderName;
use mcp_axum_protocol::ToolResult;
use serde_json::{Value, json};

use super::{Overrides, Oversight, View};
use crate::auth::Access;
use crate::error::Error;
use crate::schema::{Derived, Trial, Validator};

/// This many results are checked against a derived schema, and then one in as many.
const SAMPLE: u32 = 100;

/// Whether a tool's calls run as tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskSupport {
    /// A task for a client that declares the Tasks extension, and an ordinary call for others.
    Optional,
    /// Always a task. Other clients get error -32021.
    Required,
    /// Always a task. Other clients, of any revision, get an ordinary call that waits on it. If
    /// that call breaks off, the work goes on.
    WithFallback,
}

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Tool,
    Prompt,
    Resource,
    Template,
    Method,
}

impl Kind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
            Self::Template => "resource template",
            Self::Method => "method",
        }
    }
}

/// Whether a tool is the app's, or one of those that search or a reply budget adds.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "search"), allow(dead_code))]
pub(crate) enum SearchRole {
    Plain,
    Searches,
    /// It calls another by name.
    Calls,
    /// It gives the further parts of a long reply.
    ReadsParts,
}

/// What a request does with a task that it names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum TaskUse {
    /// It reads or answers it.
    Read,
    Cancel,
}

pub(crate) enum Arguments {
    None,
    Derived(Derived),
    Given(Value),
    /// Made of what a route takes, or why that could not be done.
    Composed(Result<Value, String>),
}

/// All that was declared about an entry, apart from its handlers and layers.
pub(crate) struct Spec {
    pub(crate) kind: Kind,
    /// The name, URI, URI template or method.
    pub(crate) name: Arc<str>,
    /// Its title, description, annotations and `_meta`, as a list shows them.
    pub(crate) listing: Value,
    pub(crate) arguments: Arguments,
    /// Reads JSON as the handler's type, to find its aliases.
    pub(crate) trial: Option<Trial>,
    pub(crate) access: Access,
    /// The sets of scopes that `access` defaults to, at an endpoint that takes tokens.
    pub(crate) default_scopes: Vec<Vec<String>>,
    pub(crate) limits: Overrides,
    pub(crate) output_schema: Option<Value>,
    /// The bytes of a result that are sent at once.
    pub(crate) reply_budget: Option<usize>,
    /// Whether that is a route tool's default, and not the app's choice.
    pub(crate) has_default_budget: bool,
    pub(crate) finish_regardless: bool,
    pub(crate) idempotent: bool,
    pub(crate) oversight: Oversight,
    /// Whether it is the tool that looks up idempotency keys.
    pub(crate) looks_up_keys: bool,
    /// Set for the tools that read and cancel tasks.
    pub(crate) task_use: Option<TaskUse>,
    pub(crate) task: Option<TaskSupport>,
    pub(crate) task_starts_in_handler: bool,
    /// Whether its handler returns `HandedOff`.
    pub(crate) hands_off: bool,
    pub(crate) resumable: bool,
    /// Whether it is a method that opens a subscription.
    pub(crate) opens_subscription: bool,
    /// An extractor of its handler that reads the HTTP request.
    pub(crate) reads_request: Option<&'static str>,
    /// A `Path` or `Query` in a tool's handler, unless the app has said that it is meant.
    pub(crate) stray_url_extractor: Option<&'static str>,
    pub(crate) reads_endpoint_url: bool,
    /// The headers that a route tool hands to the app.
    pub(crate) passed_headers: Vec<HeaderName>,
    /// The groups by which a URL can pick it, in lower case.
    pub(crate) groups: Vec<String>,
    pub(crate) pinned: bool,
    /// The arguments that the activity log keeps, as dotted paths.
    pub(crate) logged_arguments: Vec<String>,
    pub(crate) role: SearchRole,
    /// Whether it is from a tenant's toolset, so that a customer may have written it.
    pub(crate) from_toolset: bool,
    /// The number of subschemas in its input schema, if a customer may have written that.
    pub(crate) schema_nodes: usize,
    /// The same of its output schema.
    pub(crate) output_nodes: usize,
    pub(crate) cache_for: Duration,
    pub(crate) cache_shared: bool,
    /// The view that a tool has, or that a resource serves.
    pub(crate) view: Option<View>,
    /// What enforces `output_schema`, once the entry is compiled.
    pub(crate) output: Option<Validator>,
    /// Checks the derived output schema, from the first call on.
    pub(crate) derived_output: OnceLock<Option<Validator>>,
    pub(crate) results: AtomicU32,
    /// The histogram of its successful operations.
    pub(crate) duration: OnceLock<metrics::Histogram>,
}

impl Spec {
    pub(crate) fn new(kind: Kind, name: String, arguments: Option<Derived>) -> Self {
        Self {
            kind,
            name: name.into(),
            listing: json!({}),
            arguments: arguments.map_or(Arguments::None, Arguments::Derived),
            trial: None,
            access: Access::default(),
            default_scopes: Vec::new(),
            limits: Overrides::default(),
            output_schema: None,
            reply_budget: None,
            has_default_budget: false,
            finish_regardless: false,
            idempotent: false,
            oversight: Oversight::default(),
            looks_up_keys: false,
            task_use: None,
            task: None,
            task_starts_in_handler: false,
            hands_off: false,
            resumable: false,
            opens_subscription: false,
            reads_request: None,
            stray_url_extractor: None,
            reads_endpoint_url: false,
            passed_headers: Vec::new(),
            groups: Vec::new(),
            pinned: false,
            logged_arguments: Vec::new(),
            role: SearchRole::Plain,
            from_toolset: false,
            schema_nodes: 0,
            output_nodes: 0,
            cache_for: Duration::ZERO,
            cache_shared: false,
            view: None,
            output: None,
            derived_output: OnceLock::new(),
            results: AtomicU32::new(0),
            duration: OnceLock::new(),
        }
    }

    /// Whether it may write, and has neither a scope nor the app's word that it needs none.
    pub(crate) fn writes_without_scope(&self) -> bool {
        let may_write = match self.kind {
            // A call by name is checked against the scopes of its target.
            Kind::Tool => {
                self.role == SearchRole::Plain
                    && self.listing["annotations"]["readOnlyHint"] != true
            }
            Kind::Method => true,
            Kind::Prompt | Kind::Resource | Kind::Template => false,
        };
        let access = &self.access;
        may_write && access.scopes.is_empty() && !access.public && !access.any_signed_in_caller
    }

    pub(crate) fn join_group(&mut self, name: &str) {
        self.groups.push(name.trim().to_ascii_lowercase());
    }

    /// Its name as a metric's label. Customers could make any number of those.
    pub(crate) fn label(&self) -> metrics::SharedString {
        match self.from_toolset {
            true => "_OTHER".into(),
            false => self.name.clone().into(),
        }
    }

    fn derived_output(&self) -> Option<&Validator> {
        let derive = || Validator::derived(self.listing.get("outputSchema")?).ok();
        self.derived_output.get_or_init(derive).as_ref()
    }

    /// Whether `check_output` has a schema to check against.
    pub(crate) fn describes_output(&self) -> bool {
        self.output.is_some() || self.derived_output().is_some()
    }

    pub(crate) fn check_output(&self, result: &ToolResult) -> Result<(), Error> {
        let json = result.structured_content.as_ref();
        let parsed = || serde_json::from_str(json.map_or("null", |json| json.get()));
        if result.is_error {
            return Ok(());
        }
        if let Some(output) = &self.output {
            let (size, parts) = (json.map_or(0, |json| json.get().len()), self.output_nodes);
            if let Some(most) = crate::schema::passed_size(size, parts) {
                let limit = format_args!("{most} bytes, for an output schema of {parts} parts");
                return Err(Error::cut_off("result_size", limit));
            }
            return output
                .check(&parsed().map_err(Error::internal)?)
                .map_err(|faults| {
                    Error::internal(format_args!(
                        "the result of `{}` does not fit the output schema: {faults}",
                        self.name
                    ))
                });
        }
        // The work is done, and some clients take the result, so it is sent all the same.
        let is_sampled = |count: u32| count < SAMPLE || count.is_multiple_of(SAMPLE);
        if let Some(output) = self.derived_output()
            && is_sampled(self.results.fetch_add(1, Ordering::Relaxed))
            && tracing::enabled!(tracing::Level::WARN)
            && let Ok(Err(faults)) = parsed().map(|value| output.check(&value))
        {
            let tool = &*self.name;
            tracing::warn!(
                tool,
                faults,
                "clients may refuse a result that breaks its output schema"
            );
        }
        Ok(())
    }
}
