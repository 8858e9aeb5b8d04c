//! Calls to the app's routes from inside a handler.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::Request;
use data_encoding::BASE64;
use http::Method;
use http::request::Parts;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::arguments::key_for;
use super::body::is_json;
use super::content::{is_text, media_type};
use super::reply::{self, RouteCall, Success};
use super::tool::RouteTool;
use super::{App, Body, Parameter, Route};
use crate::auth::refuse_credentials;
use crate::call::{Call, Verdict};
use crate::error::Error;

/// Whom [`App::call`] acts for. It is an extractor.
pub struct Caller {
    call: Arc<Call>,
    parts: Parts,
    /// Whether a route has made a change that no rollback takes back.
    has_written: AtomicBool,
}

impl Caller {
    pub(crate) fn new(call: Arc<Call>, parts: Parts) -> Self {
        Self {
            call,
            parts,
            has_written: AtomicBool::new(false),
        }
    }

    /// What a failed step means for the whole call.
    async fn failed(&self, error: Error, is_write: bool) -> Error {
        let says_nothing_was_done = matches!(
            Verdict::of_failure(error.status(), error.effect()),
            Some(Verdict::DidNothing)
        );
        let error = match says_nothing_was_done && self.has_written.load(Ordering::Relaxed) {
            true => Error::maybe_done(
                error.status(),
                &format!("The call failed after it had made a change ({error})"),
                None,
            ),
            false => error,
        };
        // A handler that went on would commit half of the route's work.
        if is_write && self.call.unit().is_transactional() {
            return self.call.end_with(Err(error)).await;
        }
        error
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller").finish_non_exhaustive()
    }
}

impl App {
    /// Sends a request to one of the app's routes, as a [route tool](crate::Tool::route) would:
    /// as the caller, through the middleware, and with credentials withheld from the reply.
    ///
    /// ```
    /// use axum::{Json, extract::State};
    /// use mcp_axum::Error;
    /// use mcp_axum::route::{App, Caller, Route};
    /// use serde_json::{Value, json};
    ///
    /// #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
    /// struct Ticket {
    ///     id: u32,
    /// }
    ///
    /// async fn thread(State(app): State<App>, caller: Caller, Json(id): Json<Ticket>) -> Result<Json<Value>, Error> {
    ///     let ticket: Value = app.call(&caller, Route::get("/tickets/{id}"), &id).await?;
    ///     let comments: Value = app.call(&caller, Route::get("/tickets/{id}/comments"), &id).await?;
    ///     Ok(Json(json!({"ticket": ticket, "comments": comments})))
    /// }
    /// ```
    ///
    /// `arguments` is an object. Give a value from the model there, and never in the route's path,
    /// so that it is encoded and cannot lead to another route. A member that `route` does not declare
    /// goes into the query of a read or a `DELETE`, and otherwise into a JSON body.
    ///
    /// `T` is read from the reply's JSON. Other text is a string, bytes are a string in base64, and
    /// no body is null. A status that is no success is an error with that [`status`](Error::status).
    ///
    /// Routes that take `Tx` share the call's transaction, so call them one after the other. It
    /// commits when the handler succeeds, and a write that fails in it ends the call.
    pub async fn call<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        route: Route,
        arguments: impl Serialize,
    ) -> Result<T, Error> {
        let (label, is_write) = (format!("{route:?}"), !route.method.is_safe());
        let mistake = |problem: &dyn fmt::Display| {
            Error::internal(format_args!("`App::call` of {label}: {problem}"))
        };
        let arguments = match serde_json::to_value(arguments).map_err(|error| mistake(&error))? {
            Value::Object(members) => members,
            Value::Null => Map::new(),
            _ => return Err(mistake(&"the arguments must be an object")),
        };
        let (target, arguments) = self
            .declare_arguments(route, arguments)
            .map_err(|problem| mistake(&problem))?;
        let reply = match self.send_for(caller, target, arguments).await {
            Ok(reply) => reply,
            Err(error) => return Err(caller.failed(error, is_write).await),
        };
        if is_write && !caller.call.unit().is_transactional() {
            caller.has_written.store(true, Ordering::Relaxed);
        }
        serde_json::from_slice(&reply).map_err(|error| mistake(&error))
    }

    /// Declares the arguments that `route` lacks, and gives them under their keys.
    fn declare_arguments(
        &self,
        mut route: Route,
        arguments: Map<String, Value>,
    ) -> Result<(RouteTool, Value), String> {
        route.shaped_output()?;
        let undeclared = |name: &&String| {
            let mut parameters = route.parameters.iter();
            route.body.is_none()
                && !route.edits.iter().any(|it| it.gives_name(name))
                && !parameters.any(|it| key_for(&it.name) == key_for(name))
        };
        let names: Vec<_> = arguments.keys().filter(undeclared).cloned().collect();
        if route.method.is_safe() || route.method == Method::DELETE {
            route = names.into_iter().fold(route, |route, name| {
                route.parameter(Parameter::query(name, json!({})))
            });
        } else if !names.is_empty() {
            let fields: Value = names.into_iter().map(|name| (name, json!({}))).collect();
            route = route.body(Body::new("application/json", json!({"properties": fields})));
        }
        let (mut target, schema) = RouteTool::new(self, route)?;
        target.is_from_handler = true;
        let keyed = arguments.into_iter().map(|(name, value)| {
            let key = [name.clone(), key_for(&name)]
                .into_iter()
                .find(|key| schema["properties"].get(key).is_some());
            Ok((
                key.ok_or_else(|| format!("it takes no argument `{name}`"))?,
                value,
            ))
        });
        Ok((target, keyed.collect::<Result<_, String>>()?))
    }

    /// Gives the reply as JSON.
    async fn send_for(
        &self,
        Caller { call, parts, .. }: &Caller,
        target: RouteTool,
        arguments: Value,
    ) -> Result<Vec<u8>, Error> {
        let who = call.principal.as_ref();
        let is_stored = call.unit().key().is_some() || call.task.is_some();
        if is_stored && who.is_none() && !call.runtime.settings.policy.ignores_credentials() {
            refuse_credentials(parts, self.passed_headers())?;
        }
        let mut request = Request::default();
        let secrets = target.fill(&mut request, arguments, parts, call)?;
        if let Some(acting) = self.acting_as(who, &mut request) {
            acting.await?;
        }
        let route_call = Arc::new(RouteCall::new(Arc::new(target), &request, &secrets));
        request.extensions_mut().insert(route_call.clone());
        let (head, mut body) = self.send(request).await?.into_parts();
        let bytes = reply::read_body(head.status, &mut body, call).await?;
        let media_type = media_type(&head);
        let text = match route_call.read(&head, &media_type, bytes, call)? {
            Success::Body(bytes) if bytes.is_empty() => None,
            Success::Body(bytes) if is_json(&media_type) => return Ok(bytes),
            Success::Body(bytes) if is_text(&media_type) => {
                Some(String::from_utf8_lossy(&bytes).into_owned())
            }
            Success::Body(bytes) => Some(BASE64.encode(&bytes)),
            Success::Redirect(_) => None,
        };
        serde_json::to_vec(&text).map_err(Error::internal)
    }
}
