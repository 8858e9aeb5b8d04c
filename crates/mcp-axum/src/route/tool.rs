use std::sync::Arc;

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
            });
            let handler: handler::Erased<S> = Arc::new(move |invocation, _| {
                handler::run(invocation.call.clone(), target.clone().send(invocation))
            });
            (schema, handler)
        });
        let tool =
            Self::composed(name.into(), app.reads_request(), composed).description(description);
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
}

impl Target {
    /// Not async, so that the MCP request is gone before the route runs, and takes no room.
    fn request(&self, mut invocation: Invocation) -> Result<Request, Error> {
        let (arguments, call) = (invocation.arguments.take(), &invocation.call);
        let request = self.plan.request(arguments, call.principal.as_ref())?;
        let (mut head, body) = request.into_parts();
        (self.app).address(&mut head, self.plan.path.clone(), &invocation)?;
        call.spare_headers.keep(&mut invocation.parts.headers);
        Ok(Request::from_parts(head, body))
    }

    fn send(self: Arc<Self>, invocation: Invocation) -> Running {
        Box::pin(async move {
            let call = invocation.call.clone();
            let response = {
                let mut request = self.request(invocation)?;
                if let Some(acted) = self.app.acting_as(call.principal.as_ref(), &mut request) {
                    request = acted.await?;
                }
                if !self.transactional {
                    call.enter().await;
                }
                self.app.send(request)
            }
            .await?;
            if self.transactional
                && response.status().is_success()
                && !call.unit().is_transactional()
            {
                return Err(Error::internal(
                    "a route that is declared `transactional` did not take the transaction",
                ));
            }
            let result = reply::result(response, self.plan.redirects_when_done, &call).await?;
            call.spec
                .iter()
                .try_for_each(|spec| spec.check_output(&result))?;
            Ok(result.into())
        })
    }
}
