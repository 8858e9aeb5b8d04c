use std::collections::HashMap;
use std::fmt;
use std::mem::take;
use std::sync::Arc;

use http::Method;
use mcp_axum::route::{App, Route};
use mcp_axum::{McpRouter, Principal, Tool};
use serde::Serialize;
use serde_json::Value;

use crate::assemble::Assembler;
use crate::choice::Choice;
use crate::operation::in_other_files;
use crate::read::read;
use crate::shaping::{Shaping, Target};
use crate::{Error, Operation, Skipped};

type ChangeOne = Box<dyn FnOnce(Tool) -> Tool + Send + Sync>;
type ChangeEach = Box<dyn Fn(&Operation<'_>, Tool) -> Tool + Send + Sync>;

/// Chooses operations of a document, and makes tools of them.
///
/// Nothing is exposed until it is chosen, and choices add up. Where a method takes an operation's
/// name, that is its `operationId`, its tool's name, or its method and path as in `GET /tickets`.
#[must_use]
pub struct Routes {
    pub(crate) assembler: Assembler,
    /// By the position in [`Choice::names`].
    tool_changes: HashMap<usize, ChangeOne>,
    common_changes: Vec<ChangeEach>,
}

impl Routes {
    /// `app` is an axum `Router` or any tower service, or an [`App`] that also says which
    /// credentials it gets. `document` is text in JSON or YAML, or anything that serializes as an
    /// OpenAPI document, such as utoipa's and aide's `OpenApi`.
    pub fn new(app: impl Into<App>, document: impl Serialize) -> Result<Self, Error> {
        Ok(Self {
            assembler: Assembler {
                app: app.into(),
                document: Arc::new(read(document)?),
                choice: Choice::default(),
                base_path: None,
                output_schemas: false,
                fixed: Vec::new(),
                shaping: Shaping::default(),
                route_changes: Vec::new(),
            },
            tool_changes: HashMap::new(),
            common_changes: Vec::new(),
        })
    }

    /// Chooses every operation, also those that the app gains later.
    pub fn all(self) -> Self {
        self.matching(|_| true)
    }

    /// Chooses the operations with this tag. It is an error if there are none.
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.assembler.choice.tags.push(tag.into());
        self
    }

    /// Chooses the operations with this method.
    pub fn method(self, method: Method) -> Self {
        self.matching(move |operation| *operation.method() == method)
    }

    /// Chooses the operations that pass `predicate`.
    pub fn matching(
        mut self,
        predicate: impl Fn(&Operation<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.assembler.choice.including.push(Box::new(predicate));
        self
    }

    /// Leaves out the operations that pass `predicate`, unless they are chosen by name.
    pub fn except(
        mut self,
        predicate: impl Fn(&Operation<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.assembler.choice.excluding.push(Box::new(predicate));
        self
    }

    /// Chooses one operation by name. It is an error if that cannot be a tool.
    pub fn operation(mut self, name: impl Into<String>) -> Self {
        self.assembler.choice.names.push(name.into());
        self
    }

    /// Chooses one operation by name, and changes its [`Tool`]: its name, description, scopes and
    /// all else.
    pub fn tool(
        mut self,
        name: impl Into<String>,
        change: impl FnOnce(Tool) -> Tool + Send + Sync + 'static,
    ) -> Self {
        let at = self.assembler.choice.names.len();
        self.tool_changes.insert(at, Box::new(change));
        self.operation(name)
    }

    /// Chooses one operation by name, and changes its [`Route`]: to shape its arguments and its
    /// reply, or to add what the document leaves out.
    pub fn route(
        mut self,
        name: impl Into<String>,
        change: impl Fn(Route) -> Route + Send + Sync + 'static,
    ) -> Self {
        let at = self.assembler.choice.names.len();
        self.assembler.route_changes.push((at, Box::new(change)));
        self.operation(name)
    }

    /// Changes the tool of every chosen operation, before [`tool`](Self::tool) does.
    pub fn each(
        mut self,
        change: impl Fn(&Operation<'_>, Tool) -> Tool + Send + Sync + 'static,
    ) -> Self {
        self.common_changes.push(Box::new(change));
        self
    }

    /// Hides a parameter or field in every chosen operation, in any spelling and at any depth, and
    /// takes its value from the caller's principal, as [`Route::fix`] does. `None` refuses the call. It
    /// is an error if no chosen operation has it.
    pub fn fix(
        mut self,
        name: impl Into<String>,
        value: impl Fn(Option<&Principal>) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        let name = name.into();
        if name.contains('.') {
            self.assembler
                .shaping
                .paths
                .push((name.clone(), Target::Fixed));
        }
        self.assembler.fixed.push((name, Arc::new(value)));
        self
    }

    /// Replaces the path of the document's first server, which goes in front of each operation's.
    /// Give `""` if the router is not nested under that path.
    pub fn base_path(mut self, path: impl Into<String>) -> Self {
        self.assembler.base_path = Some(path.into());
        self
    }

    /// Gives an output schema to each tool whose documented successes are all JSON objects. A
    /// reply that strays from its schema is then an internal error.
    pub fn output_schemas(mut self) -> Self {
        self.assembler.output_schemas = true;
        self
    }

    /// The chosen operations that [`build`](Self::build) would pass over, with their reasons.
    pub fn skipped(&self) -> Result<Vec<Skipped>, Error> {
        self.assembler.assemble(|_, _| {})
    }

    /// Makes the tools, and logs a warning for each operation that is [`skipped`](Self::skipped).
    pub fn build(mut self) -> Result<McpRouter, Error> {
        let (mut router, mut has_tools) = (McpRouter::new(), false);
        let skipped = self.assembler.assemble(|chosen, mut tool| {
            for change in &self.common_changes {
                tool = change(chosen.operation, tool);
            }
            for at in &chosen.named_at {
                if let Some(change) = self.tool_changes.remove(at) {
                    tool = change(tool);
                }
            }
            router = take(&mut router).tool(tool);
            has_tools = true;
        })?;
        if let Some(cause) = in_other_files(&skipped).filter(|_| !has_tools) {
            return Err(Error::document(
                "#/paths",
                format!("it gives no tool, since {cause}"),
            ));
        }
        for Skipped { operation, reason } in skipped {
            tracing::warn!(operation, reason, "an operation cannot be a tool");
        }
        Ok(router)
    }
}

impl fmt::Debug for Routes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Routes")
            .field("title", &self.assembler.document["info"]["title"])
            .finish_non_exhaustive()
    }
}
