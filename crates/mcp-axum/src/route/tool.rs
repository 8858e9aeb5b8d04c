use std::mem::take;
use std::sync::{Arc, OnceLock};

use axum::extract::Request;
use http::Method;
use http::request::Parts;
use serde_json::Value;

use super::argument_edits::ArgumentEdits;
use super::arguments::{self, RequestPlan};
use super::paths::Rivals;
use super::reply::{self, RouteCall};
use super::reply_shape::ReplyShape;
use super::values::FixedValues;
use super::withhold::{self, RedactionRules};
use super::{App, Route, SecretFields, commit};
use crate::call::{Call, Transactional};
use crate::error::Error;
use crate::handler::{self, Invocation, Running};
use crate::routing::Tool;

impl<S: Clone + Send + Sync + 'static> Tool<S> {
    /// A tool that sends each call to one of the app's own routes. See [`route`](crate::route).
    ///
    /// Its hints follow from the method. Arguments that the route does not take are refused. It has
    /// a [`reply_budget`](Self::reply_budget).
    pub fn route(
        name: impl Into<String>,
        description: impl Into<String>,
        app: &App,
        route: Route,
    ) -> Self {
        let (method, output) = (route.method.clone(), route.shaped_output());
        let target = output.clone().and_then(|_| RouteTool::new(app, route));
        let composed = target.map(|(target, schema)| {
            let target = Arc::new(target);
            let handler: handler::Erased<S> = Arc::new(move |invocation, _| {
                handler::run(invocation.call.clone(), target.clone().send(invocation))
            });
            (schema, handler)
        });
        let tool = Self::composed(name.into(), app.reads_request(), composed)
            .passing_headers(app.passed_headers())
            .with_default_budget()
            .description(description);
        let tool = output.into_iter().flatten().fold(tool, Self::output_schema);
        match method {
            _ if method.is_safe() => tool.read_only().idempotent_hint(),
            Method::PUT | Method::DELETE => tool.destructive(true).idempotent_hint(),
            Method::PATCH => tool.destructive(true),
            // A POST can do anything, which is what clients assume of a tool with no hints.
            _ => tool,
        }
    }
}

/// The route that a tool calls.
pub(super) struct RouteTool {
    pub(super) app: App,
    pub(super) plan: RequestPlan,
    edits: ArgumentEdits,
    pub(super) shape: ReplyShape,
    /// Whether a handler calls it with [`App::call`], so that its reply is not the tool's result.
    pub(super) is_from_handler: bool,
    transactional: Option<Transactional>,
    secrets: withhold::Declarations,
    /// This and the next are made at the first call, so that building many tools stays linear.
    rules: OnceLock<RedactionRules>,
    rivals: OnceLock<Rivals>,
}

impl RouteTool {
    /// With the schema of its arguments.
    pub(super) fn new(app: &App, mut route: Route) -> Result<(Self, Value), String> {
        let (edits, transactional) = (route.all_edits(), route.transactional);
        let (mut secrets, shape) = (take(&mut route.secrets), take(&mut route.shape));
        let (plan, mut schema) = arguments::plan(route, app)?;
        secrets.fields.push(SecretFields::of(&schema).by_name());
        let target = Self {
            app: app.clone(),
            edits: ArgumentEdits::new(edits, &plan, &mut schema)?,
            plan,
            shape,
            is_from_handler: false,
            transactional: transactional.then(Transactional::default),
            secrets,
            rules: OnceLock::new(),
            rivals: OnceLock::new(),
        };
        Ok((target, schema))
    }

    pub(super) fn rules(&self, call: &Call) -> &RedactionRules {
        let output = || {
            call.spec
                .as_ref()
                .filter(|_| !self.is_from_handler)?
                .output_schema
                .as_ref()
        };
        self.rules
            .get_or_init(|| RedactionRules::new(&self.secrets, output()))
    }

    /// Takes from the MCP request all that the route needs, and gives the secrets that were fixed.
    #[inline(never)]
    pub(super) fn fill(
        &self,
        request: &mut Request,
        mut arguments: Value,
        outer: &Parts,
        call: &Call,
    ) -> Result<Vec<String>, Error> {
        if !self.plan.method.is_safe() && !self.secrets.reveals_all {
            withhold::refuse_marks(&arguments)?;
        }
        let fixed = FixedValues::new(call.principal.as_ref());
        self.edits.undo(&mut arguments, &fixed)?;
        self.plan.fill(request, &mut arguments, &fixed)?;
        let rivals = || self.app.named_paths().rivals(&self.plan.path);
        self.rivals
            .get_or_init(rivals)
            .check(request.uri().path())?;
        self.app.add_caller_context(request, outer, &call.envelope);
        Ok(fixed.into_secrets(&self.plan.nested.fixed))
    }

    /// Names the tool and its route. A route that a handler calls is not the tool's own, and has none.
    fn lasting_name(&self, call: &Call) -> Option<String> {
        let tool = call.envelope.name().filter(|_| !self.is_from_handler)?;
        Some(format!("{tool}: {} {}", self.plan.method, self.plan.path.0))
    }

    fn send(self: Arc<Self>, invocation: Invocation) -> Running {
        Box::pin(async move {
            let mut request = Request::default();
            let call = &*invocation.call;
            let secrets = self.fill(&mut request, invocation.arguments, &invocation.parts, call)?;
            // Its headers would pin the connection's read buffer while the route runs.
            drop(invocation.parts);
            if let Some(acting) = self.app.acting_as(call.principal.as_ref(), &mut request) {
                acting.await?;
            }
            let route_call = Arc::new(RouteCall::new(self, &request, &secrets));
            request.extensions_mut().insert(route_call.clone());
            let Self {
                app, transactional, ..
            } = &*route_call.target;
            let is_preview = call.unit.get().is_some_and(|unit| unit.is_preview());
            let is_gated =
                is_preview || call.spec.as_ref().is_some_and(|it| it.oversight.may_ask());
            let route = || route_call.target.lasting_name(call);
            if is_gated || !transactional.as_ref().is_some_and(Transactional::is_proven) {
                if let Some((transactional, unit)) = transactional.as_ref().zip(call.own_unit()) {
                    transactional.declare(unit, route);
                }
                call.enter().await;
            }
            let mut outcome = async {
                let (head, mut body) = app.send(request).await?.into_parts();
                let bytes = reply::read_body(head.status, &mut body, call).await?;
                route_call.outcome(&head, bytes, call)
            }
            .await;
            if let Some(committed) = route_call.committed.get() {
                outcome = Box::pin(commit::reconcile(committed.clone()?, outcome, call)).await;
            }
            // A step of a plan shares its transaction, and so shows nothing of its own route.
            if let Some(transactional) = transactional.as_ref().filter(|_| !call.is_step) {
                transactional.learn_from(call.unit(), outcome.is_ok(), route);
                if outcome.is_ok() {
                    // Claims the key if nothing has yet, so that the result is recorded.
                    call.enter().await;
                }
            }
            outcome
        })
    }
}
