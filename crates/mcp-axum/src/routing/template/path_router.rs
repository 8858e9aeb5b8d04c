//! Lets axum's `Path` and `Query` read a template's variables.
//!
//! Only an axum router can put path parameters into a request, so the request goes through a
//! router of one route and comes out again.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::any;
use http::request::Parts;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tower::ServiceExt;

use super::{UriTemplate, Variable};
use crate::error::Error;
use crate::handler::Erased;
use crate::schema::one_or_many;

pub(super) fn router<'a>(path: impl Iterator<Item = &'a Variable>) -> Router {
    async fn hand_back(request: Request) -> Response {
        let mut response = Response::default();
        response.extensions_mut().insert(request.into_parts().0);
        response
    }
    // The router allows 25 parameters, and `Path` fails closed without them.
    let segments: Vec<_> = path
        .take(25)
        .map(|variable| format!("{{{}}}", variable.name))
        .collect();
    Router::new()
        .route(&format!("/{}", segments.join("/")), any(hand_back))
        .fallback(hand_back)
        .with_state(())
}

impl UriTemplate {
    /// A handler that gives `handler` a request with the variables in its path and query.
    pub(crate) fn in_front_of(self: Arc<Self>, handler: Erased<()>) -> Erased<()> {
        Arc::new(move |mut invocation, ()| {
            let (template, handler) = (self.clone(), handler.clone());
            Box::pin(async move {
                *invocation.parts = template
                    .expose(&invocation.arguments, *invocation.parts)
                    .await?;
                handler(invocation, &()).await
            })
        })
    }

    async fn expose(&self, variables: &Value, mut parts: Parts) -> Result<Parts, Error> {
        let encoded = |variable: &Variable| -> Vec<String> {
            let values = variables.get(&variable.name).map_or(&[][..], one_or_many);
            let text = |value: &Value| {
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned)
            };
            values
                .iter()
                .map(|value| utf8_percent_encode(&text(value), NON_ALPHANUMERIC).to_string())
                .collect()
        };
        let (given, path): (Vec<_>, Vec<_>) = self
            .path
            .iter()
            .map(|variable| (variable, encoded(variable).join("%2F")))
            .filter(|(_, value)| !value.is_empty())
            .unzip();
        // A route has no optional parameters, so a URI that leaves some out needs its own.
        let path_router = if given.len() == self.path.len() {
            self.path_router.clone()
        } else {
            router(given.into_iter())
        };
        let pairs = self.query.iter().flat_map(|variable| {
            encoded(variable)
                .into_iter()
                .map(|value| format!("{}={value}", variable.name))
        });
        let uri = format!(
            "/{}?{}",
            path.join("/"),
            pairs.collect::<Vec<_>>().join("&")
        );
        parts.uri = uri
            .parse()
            .map_err(|_| Error::bad_params("the resource's URI is too long"))?;
        let Ok(mut response) = path_router
            .oneshot(Request::from_parts(parts, Body::empty()))
            .await;
        response
            .extensions_mut()
            .remove()
            .ok_or_else(|| Error::internal("a template's router lost the request"))
    }
}
