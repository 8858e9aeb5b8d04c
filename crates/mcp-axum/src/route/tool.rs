use std::sync::Arc;

use axum::extract::Request;
use http::Method;

use super::arguments::{self, Plan};
use super::{App, Route, reply};
use crate::error::Error;
use crate::handler::{self, Invocation};
use crate::routing::Tool;
use crate::wire::Outcome;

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
            let target = Arc::new((app.clone(), plan));
            let handler: handler::Erased<S> = Arc::new(move |invocation, _| {
                let (call, target) = (invocation.call.clone(), target.clone());
                handler::run(
                    call,
                    Box::pin(
                        async move { send(&target.0, &target.1, transactional, invocation).await },
                    ),
                )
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

async fn send(
    app: &App,
    plan: &Plan,
    transactional: bool,
    invocation: Invocation,
) -> Result<Outcome, Error> {
    let Invocation {
        call,
        parts,
        arguments,
    } = invocation;
    let (head, body) = plan
        .request(arguments, call.principal.as_ref())?
        .into_parts();
    let head = app.address(head, plan.path.clone(), parts, &call).await?;
    if !transactional {
        call.enter().await;
    }
    let response = app.send(Request::from_parts(head, body)).await?;
    if transactional && response.status().is_success() && !call.unit().is_transactional() {
        return Err(Error::internal(
            "a route that is declared `transactional` did not take the transaction",
        ));
    }
    let result = reply::result(response, plan.redirects_when_done, &call).await?;
    call.spec
        .iter()
        .try_for_each(|spec| spec.check_output(&result))?;
    Ok(result.into())
}
