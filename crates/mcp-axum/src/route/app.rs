use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::BoxError;
use axum::extract::{ConnectInfo, Request};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::{AUTHORIZATION, HOST};
use http::request::Parts;
use http::{Extensions, HeaderName, HeaderValue};
use tower::Service;

use super::service::AppService;
use super::template::{self, Meant};
use crate::auth::Principal;
use crate::dispatch::Serving;
use crate::error::Error;
use crate::handler::Invocation;
use crate::layers::{Cancellation, hide_token};
use crate::util::extensions::ROOM_FOR_14;
use crate::wire::{ClientAddress, Envelope};

type Hook = Arc<dyn Fn(Principal, Parts) -> BoxFuture<'static, Result<Parts, Error>> + Send + Sync>;

/// The service that route tools call, and what it is told of the caller. Clones are cheap.
///
/// A request to it has the client's `Host`, the trace context and the peer's address, and the
/// library's own extractors work in it. Nothing else of the MCP request is passed on unless it is
/// named here.
#[derive(Clone)]
#[must_use]
pub struct App(Arc<Settings>);

#[derive(Clone)]
struct Settings {
    service: AppService,
    headers: Vec<HeaderName>,
    extensions: Vec<fn(&Extensions, &mut Extensions)>,
    act_as: Option<Hook>,
    paths: matchit::Router<String>,
    problem: Option<String>,
}

fn copy<T: Clone + Send + Sync + 'static>(from: &Extensions, to: &mut Extensions) {
    from.get::<T>().cloned().map(|value| to.insert(value));
}

/// What every route gets. Copying all would bring along the MCP request's path parameters and URI.
fn add_own(invocation: &Invocation, inner: &mut Extensions) {
    let (call, outer) = (&invocation.call, &invocation.parts.extensions);
    if invocation.was_layered {
        copy::<Principal>(outer, inner);
        copy::<Envelope>(outer, inner);
    } else {
        call.principal.clone().map(|who| inner.insert(who));
        inner.insert(call.envelope.clone());
    }
    copy::<Serving>(outer, inner);
    copy::<Cancellation>(outer, inner);
    copy::<ConnectInfo<SocketAddr>>(outer, inner);
    copy::<ClientAddress>(outer, inner);
}

impl App {
    /// An app that is this `Router`, with its state given, or any other tower service.
    pub fn new<S>(service: S) -> Self
    where
        S: Service<Request, Response: IntoResponse, Error: Into<BoxError>, Future: Send + 'static>
            + Clone
            + Send
            + Sync
            + 'static,
    {
        Self(Arc::new(Settings {
            service: AppService::new(service),
            headers: Vec::new(),
            extensions: Vec::new(),
            act_as: None,
            paths: matchit::Router::new(),
            problem: None,
        }))
    }

    /// Passes a header of the MCP request on, such as `cookie`. No argument can then set it.
    pub fn pass_header(mut self, name: impl AsRef<str>) -> Self {
        let (settings, name) = (Arc::make_mut(&mut self.0), name.as_ref());
        match name.trim().parse() {
            Ok(name) if settings.headers.contains(&name) => {}
            Ok(name) => settings.headers.push(name),
            Err(_) => {
                settings.problem = Some(format!("`{name}` in `pass_header` is not a header's name"))
            }
        }
        self
    }

    /// Passes an extension of the MCP request on, such as one that outer middleware has set.
    pub fn pass_extension<T: Clone + Send + Sync + 'static>(mut self) -> Self {
        Arc::make_mut(&mut self.0).extensions.push(copy::<T>);
        self
    }

    /// Turns the caller into what the app's middleware expects, such as an extension or a header.
    ///
    /// The hook gets the finished head of each request by a caller with a principal. Its error
    /// ends the call before the app sees it.
    pub fn act_as<F, Fut>(mut self, hook: F) -> Self
    where
        F: Fn(Principal, Parts) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Parts, Error>> + Send + 'static,
    {
        Arc::make_mut(&mut self.0).act_as =
            Some(Arc::new(move |who, head| hook(who, head).boxed()));
        self
    }

    /// Names paths of the app, so that no argument can lead to one in place of the tool's own, as
    /// `export` for `/tickets/{id}` would. A `Router` needs this only for its nested services.
    pub fn paths(mut self, templates: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let paths = &mut Arc::make_mut(&mut self.0).paths;
        for path in templates {
            // One that does not fit is shaped like another, or is one that axum cannot route.
            let _ = paths.insert(path.as_ref(), path.as_ref().to_owned());
        }
        self
    }

    pub(super) fn check(&self, path: &str) -> Result<(), String> {
        self.0
            .problem
            .clone()
            .map_or_else(|| template::check(path), Err)
    }

    pub(super) fn passes(&self, header: &str) -> bool {
        let mut passed = self.0.headers.iter();
        passed.any(|name| name.as_str().eq_ignore_ascii_case(header))
    }

    pub(super) fn acts_as_caller(&self) -> bool {
        self.0.act_as.is_some()
    }

    /// The method by which it takes more than the principal from the MCP request, if it does.
    pub(super) fn reads_request(&self) -> Option<&'static str> {
        let headers = (!self.0.headers.is_empty()).then_some("pass_header");
        headers.or((!self.0.extensions.is_empty()).then_some("pass_extension"))
    }

    /// Adds what the route is told of the MCP request.
    pub(super) fn address(
        &self,
        head: &mut Parts,
        meant: Meant,
        invocation: &Invocation,
    ) -> Result<(), Error> {
        let (outer, envelope) = (&invocation.parts, &invocation.call.envelope);
        if let Ok(matched) = self.0.paths.at(head.uri.path()) {
            meant.check(matched.value)?;
        }
        head.extensions = ROOM_FOR_14.clone();
        for copy in &self.0.extensions {
            copy(&outer.extensions, &mut head.extensions);
        }
        // Last, so that a principal from outer middleware cannot outrank the token's.
        add_own(invocation, &mut head.extensions);
        head.extensions.insert(meant);
        for (name, value) in context(outer, envelope) {
            value.map(|value| head.headers.insert(name, value));
        }
        for name in &self.0.headers {
            // A fixed value outranks the client's.
            if head.headers.contains_key(name) {
                continue;
            }
            let values = outer.headers.get_all(name).into_iter();
            values.for_each(|value| _ = head.headers.append(name, value.clone()));
            if name == AUTHORIZATION {
                hide_token(&mut head.headers);
            }
        }
        Ok(())
    }

    /// The request as `act_as` leaves it, if that has a caller to act as.
    pub(super) fn acting_as(
        &self,
        who: Option<&Principal>,
        request: &mut Request,
    ) -> Option<BoxFuture<'static, Result<Request, Error>>> {
        let (hook, who) = self.0.act_as.as_ref().zip(who)?;
        let (head, body) = std::mem::take(request).into_parts();
        let head = hook(who.clone(), head);
        Some(Box::pin(async {
            Ok(Request::from_parts(head.await?, body))
        }))
    }

    pub(super) fn send(&self, request: Request) -> impl Future<Output = Result<Response, Error>> {
        self.0.service.send(request)
    }
}

/// The host, and the trace context of `_meta`, or else that of the headers.
fn context(outer: &Parts, envelope: &Envelope) -> [(HeaderName, Option<HeaderValue>); 3] {
    const PARENT: HeaderName = HeaderName::from_static("traceparent");
    const STATE: HeaderName = HeaderName::from_static("tracestate");
    let value = |text: &str| {
        HeaderValue::try_from(text)
            .ok()
            .filter(|value| !value.is_empty())
    };
    let sent = |name| outer.headers.get(name).cloned();
    let (parent, state) = match envelope.trace_context() {
        Some((parent, state)) => (value(&parent), value(&state)),
        None => (sent(PARENT), sent(STATE)),
    };
    // HTTP/2 has the host in the URI.
    let host = sent(HOST).or_else(|| value(outer.uri.authority()?.as_str()));
    [(HOST, host), (PARENT, parent), (STATE, state)]
}

impl<S> From<S> for App
where
    S: Service<Request, Response: IntoResponse, Error: Into<BoxError>, Future: Send + 'static>
        + Clone
        + Send
        + Sync
        + 'static,
{
    fn from(service: S) -> Self {
        Self::new(service)
    }
}

impl fmt::Debug for App {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App")
            .field("headers", &self.0.headers)
            .finish_non_exhaustive()
    }
}
