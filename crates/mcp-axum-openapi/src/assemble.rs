//! From the chosen operations to tools.

use std::sync::Arc;

use mcp_axum::route::{App, Route};
use mcp_axum::{BuildError, Principal, Tool};
use serde_json::Value;

use crate::choice::{Choice, Chosen};
use crate::error::Fault;
use crate::operation::{self, Operation};
use crate::plan::{Planner, ToolPlan};
use crate::shaping::{Shaping, with_replies};
use crate::{Error, Skipped, security};

pub(crate) type FixedValue = Arc<dyn Fn(Option<&Principal>) -> Option<Value> + Send + Sync>;

/// A change that the user makes to one operation's route.
pub(crate) type ChangeRoute = Box<dyn Fn(Route) -> Route + Send + Sync>;

pub(crate) struct Assembler {
    pub(crate) app: App,
    pub(crate) document: Arc<Value>,
    pub(crate) choice: Choice,
    pub(crate) base_path: Option<String>,
    pub(crate) output_schemas: bool,
    pub(crate) fixed: Vec<(String, FixedValue)>,
    pub(crate) shaping: Shaping,
    /// Each with its position in [`Choice::names`].
    pub(crate) route_changes: Vec<(usize, ChangeRoute)>,
}

impl Assembler {
    /// Hands each tool to `take`, and gives the operations that were passed over.
    pub(crate) fn assemble(
        &self,
        mut take: impl FnMut(&Chosen<'_, '_>, Tool),
    ) -> Result<Vec<Skipped>, Error> {
        let listing = operation::list(&self.document)?;
        let chosen = self.choice.apply(&listing.operations).map_err(|error| {
            match (error, operation::in_other_files(&listing.elsewhere)) {
                (Error::Choice { problem }, Some(hint)) => {
                    Error::choice(format!("{problem}; {hint}"))
                }
                (error, _) => error,
            }
        })?;
        let base_path = self.base_path.as_deref();
        let mut planner =
            Planner::new(&self.document, base_path, self.output_schemas, chosen.len())?;

        // Planning is cheap beside compiling, so a broken document is refused before any of that.
        let mut plans = Vec::new();
        let operations: Vec<_> = chosen.iter().map(|it| it.operation).collect();
        let secrets = security::secret_fields(&self.document, &operations);
        for (operation, secrets) in operations.into_iter().zip(secrets) {
            plans.push(match planner.plan(operation, secrets) {
                Ok(plan) => Ok(plan),
                Err(Fault::Unsupported(reason)) => Err(reason),
                Err(Fault::Broken { place, problem }) => {
                    return Err(Error::document(place, format!("{problem}, in {operation}")));
                }
            });
        }

        let planned = chosen.iter().zip(&plans);
        self.shaping.check(
            planned.filter_map(|(chosen, plan)| Some(self.route(chosen, plan.as_ref().ok()?))),
        )?;

        // All of them, so that no argument leads to an operation that was not chosen.
        let paths = listing.operations.iter().filter_map(|it| planner.path(it));
        let app = self.app.clone().paths(paths);
        let mut skipped = listing.elsewhere;
        let mut is_taken = vec![false; self.fixed.len()];

        for (chosen, plan) in chosen.iter().zip(plans) {
            match plan.and_then(|plan| self.tool(&app, chosen, &plan, &mut is_taken)) {
                Ok(tool) => take(chosen, tool),
                Err(reason) if chosen.named_at.is_empty() => {
                    skipped.push(skip(chosen.operation, reason))
                }
                Err(reason) => return Err(Error::Operation(skip(chosen.operation, reason))),
            }
        }

        // A misspelt name would leave the real argument in the caller's hands.
        match self.fixed.iter().zip(is_taken).find(|(_, taken)| !taken) {
            Some(((name, _), _)) => {
                let hint = operation::in_other_files(&skipped).map(|it| format!("; {it}"));
                let hint = hint.unwrap_or_default();
                Err(Error::choice(format!(
                    "`{name}` is fixed, but no chosen operation has such a parameter or body field{hint}"
                )))
            }
            None => Ok(skipped),
        }
    }

    fn route(&self, chosen: &Chosen<'_, '_>, plan: &ToolPlan<'_>) -> Route {
        let mut route = with_replies(plan.route(), &self.document, chosen.operation);
        if let Some(schema) = &plan.output {
            route = route.output_schema(schema.clone().into());
        }
        route = self.shaping.apply(route);
        for (at, change) in &self.route_changes {
            if chosen.named_at.contains(at) {
                route = change(route);
            }
        }
        route
    }

    /// The error says why the operation cannot be a tool.
    fn tool(
        &self,
        app: &App,
        chosen: &Chosen<'_, '_>,
        plan: &ToolPlan<'_>,
        is_taken: &mut [bool],
    ) -> Result<Tool, String> {
        let mut route = self.route(chosen, plan);
        for ((name, value), is_taken) in self.fixed.iter().zip(is_taken) {
            *is_taken |= route.takes(name);
            let value = value.clone();
            route = route.fix_if_present(name.as_str(), move |who| value(who));
        }
        let name = chosen.operation.name();
        let tool = Tool::route(name, plan.description.as_str(), app, route)
            .default_scopes(plan.scopes.clone());
        let tool = chosen.operation.title().into_iter().fold(tool, Tool::title);
        tool.check().map_err(problem)?;
        Ok(tool)
    }
}

fn skip(operation: &Operation<'_>, reason: String) -> Skipped {
    Skipped {
        operation: operation.to_string(),
        reason,
    }
}

fn problem(error: BuildError) -> String {
    match error {
        BuildError::Entry { problem, .. } => problem,
        other => other.to_string(),
    }
}
