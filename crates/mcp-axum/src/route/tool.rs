use std::sync::{Arc, OnceLock};

use axum::extract::Request;
use http::Method;

use super::arguments::{self, Plan};
use super::{App, Route, reply};
use crate::error::Error;
use crate::handler::{self, Invocation, Running};
use crate::routing::Tool;

impl<S: Clone + Send + Sync + 'static> Tool<S> {
    /// A tool that sends each call to one of the app's own routes. See [`route`](crate::route).
    ///
    /// Its hints follow from the method. Arguments that the route does not take are refused.
    pub fn route(
        name: impl Into<String>,
        description: impl Into<String>,
        app: &App,
        route: Route,
    ) -> Self {
        let (method, transactional) = (route.method.clone(), route.transactional);
        let composed = arguments::plan(route, app).map(|(plan, schema)| {
            let target = Arc::new(Target {
                app: app.clone(),
                plan,
                transactional,
                has_rival: OnceLock::new(),
            });
            let handler: handler::Erased<S> = Arc::new(move |invocation, _| {
                handler::run(invocation.call.clone(), target.clone().send(invocation))
            });
            (schema, handler)
        });
        let tool = Self::composed(name.into(), app.reads_request(), composed)
            .passing_headers(app.passed_headers())
            .description(description);
        match method {
            _ if method.is_safe() => tool.read_only().idempotent_hint(),
            Method::PUT | Method::DELETE => tool.destructive(true).idempotent_hint(),
            Method::PATCH => tool.destructive(true),
            // A POST can do anything, which is what clients assume of a tool with no hints.
            _ => tool,
        }
    }
}

struct Target {
    app: App,
    plan: Plan,
    transactional: bool,
    /// Found at the first call, so that building many tools stays linear.
    has_rival: OnceLock<bool>,
}

impl Target {
    /// Takes from the MCP request all that the route needs.
    #[inline(never)]
    fn fill(&self, request: &mut Request, invocation: &mut Invocation) -> Result<(), Error> {
        let (who, meant) = (invocation.call.principal.as_ref(), &self.plan.path);
        self.plan
            .fill(request, &mut invocation.arguments.take(), who)?;
        let paths = self.app.named_paths();
        if *self.has_rival.get_or_init(|| paths.rival(meant)) {
            paths.check(request.uri().path(), meant)?;
        }
        self.app.address(request, invocation);
        request.extensions_mut().insert(meant.clone());

        Ok(())
    }

    fn send(self: Arc<Self>, mut invocation: Invocation) -> Running {
        Box::pin(async move {
            let mut request = Request::default();
            self.fill(&mut request, &mut invocation)?;
            // Its headers would pin the connection's read buffer while the route runs.
            drop(invocation.parts);
            let call = &*invocation.call;
            if let Some(acting) = self.app.acting_as(call.principal.as_ref(), &mut request) {
                acting.await?;
            }
            if !self.transactional {
                call.enter().await;
            }
            let mut response = self.app.send(request).await?;
            if self.transactional
                && response.status().is_success()
                && !call.unit().is_transactional()
            {
                return Err(Error::internal(
                    "a route that is declared `transactional` did not take the transaction",
                ));
            }
            let mut outcome =
                reply::outcome(&mut response, self.plan.redirects_when_done, call).await?;
            if let Some(spec) = call.spec.as_ref().filter(|spec| spec.describes_output())
                && let Some(result) = outcome.tool_result_mut()
            {
                spec.check_output(result)?;
            }
            Ok(outcome)
        })
    }
}
