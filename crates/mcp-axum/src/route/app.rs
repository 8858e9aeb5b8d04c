use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use axum::BoxError;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::{AUTHORIZATION, HOST};
use http::request::Parts;
use http::{Extensions, HeaderMap, HeaderName};
use tower::Service;

use super::paths::Paths;
use super::service::AppService;
use super::template;
use crate::auth::Principal;
use crate::dispatch::Serving;
use crate::error::Error;

use crate::layers::{Cancellation, hide_token};
use crate::util::extensions::copy;
use crate::wire::{ClientAddress, Envelope, addresses_only};

type Hook = Arc<dyn Fn(Principal, Parts) -> BoxFuture<'static, Result<Parts, Error>> + Send + Sync>;

/// The service that route tools call, and what it is told of the caller. Clones are cheap.
///
/// A request to it has the client's `Host`, the trace context, `ConnectInfo` and the client's
/// address in `X-Forwarded-For`, and the library's own extractors work in it. Nothing else of the
/// MCP request is passed on unless it is named here.
#[derive(Clone)]
#[must_use]
pub struct App(Arc<AppSettings>);

#[derive(Clone)]
struct AppSettings {
    service: AppService,
    headers: Vec<HeaderName>,
    extensions: Vec<fn(&Extensions, &mut Extensions)>,
    act_as: Option<Hook>,
    paths: Paths,
    login_pages: Vec<String>,
    problem: Option<String>,
}

/// The extensions that every route gets.
fn add_own(outer: &Extensions, inner: &mut Extensions) {
    copy::<Principal>(outer, inner);
    copy::<Envelope>(outer, inner);
    copy::<Serving>(outer, inner);
    copy::<Cancellation>(outer, inner);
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
        Self(Arc::new(AppSettings {
            service: AppService::new(service),
            headers: Vec::new(),
            extensions: Vec::new(),
            act_as: None,
            paths: Paths::default(),
            login_pages: Vec::new(),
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
    /// ends the call before the app sees it. Several hooks run in the order in which they were given.
    pub fn act_as<F, Fut>(mut self, hook: F) -> Self
    where
        F: Fn(Principal, Parts) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Parts, Error>> + Send + 'static,
    {
        let (slot, hook) = (&mut Arc::make_mut(&mut self.0).act_as, Arc::new(hook));
        *slot = Some(match slot.take() {
            None => Arc::new(move |who, head| hook(who, head).boxed()),
            Some(earlier) => Arc::new(move |who, head| {
                let (first, hook) = (earlier(who.clone(), head), hook.clone());
                async move { hook(who, first.await?).await }.boxed()
            }),
        });
        self
    }

    /// Acts as the caller with a token of the app's own, sent as `Authorization: Bearer …`. `mint` runs
    /// for each request, as an [`act_as`](Self::act_as) hook, and its error is an internal one.
    pub fn bearer_token<F>(self, mint: F) -> Self
    where
        F: Fn(&Principal) -> Result<String, BoxError> + Send + Sync + 'static,
    {
        self.act_as(move |who, mut head| {
            let added = mint(&who).and_then(|token| {
                head.headers
                    .insert(AUTHORIZATION, format!("Bearer {token}").try_into()?);
                hide_token(&mut head.headers);
                Ok(head)
            });
            std::future::ready(added.map_err(Error::internal))
        })
    }

    /// Names paths of the app, so that no argument can lead to one in place of the tool's own, as
    /// `export` for `/tickets/{id}` would. A `Router` needs this only for its nested services.
    pub fn paths(mut self, templates: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let paths = &mut Arc::make_mut(&mut self.0).paths;
        for path in templates {
            paths.add(path.as_ref());
        }
        self
    }

    /// Names a page that the app sends strangers to, so that a redirect there is not taken for a
    /// form's success. It redirects nobody, and can be called for several pages.
    /// Pages such as `/login`, and any that are told where to return to, need no naming.
    pub fn login_page(mut self, path: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).login_pages.push(path.into());
        self
    }

    pub(super) fn login_pages(&self) -> &[String] {
        &self.0.login_pages
    }

    /// Whether it can put a credential into a request.
    pub(super) fn adds_credentials(&self) -> bool {
        !self.0.headers.is_empty() || self.acts_as_caller()
    }

    pub(super) fn check(&self, path: &str) -> Result<(), String> {
        self.0
            .problem
            .clone()
            .map_or_else(|| template::check(path), Err)
    }

    pub(super) fn passed_headers(&self) -> &[HeaderName] {
        &self.0.headers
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

    pub(super) fn named_paths(&self) -> &Paths {
        &self.0.paths
    }

    /// Adds what the route is told of the MCP request.
    pub(super) fn add_caller_context(
        &self,
        request: &mut Request,
        outer: &Parts,
        envelope: &Envelope,
    ) {
        *request.extensions_mut() = self.extensions(&outer.extensions);
        add_context(outer, envelope, request.headers_mut());
        for name in &self.0.headers {
            pass(name, &outer.headers, request.headers_mut());
        }
        const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
        if let Some(ClientAddress(address)) = ClientAddress::find(request.extensions())
            && !request.headers().contains_key(FORWARDED_FOR)
        {
            set_text(request.headers_mut(), FORWARDED_FOR, &written(address));
        }
    }

    #[inline(never)]
    fn extensions(&self, outer: &Extensions) -> Extensions {
        let mut inner = addresses_only(outer);
        for copy in &self.0.extensions {
            copy(outer, &mut inner);
        }
        add_own(outer, &mut inner);
        inner
    }

    /// Lets `act_as` change the request, if that has a caller to act as.
    #[inline]
    pub(super) fn acting_as<'a>(
        &'a self,
        who: Option<&'a Principal>,
        request: &'a mut Request,
    ) -> Option<BoxFuture<'a, Result<(), Error>>> {
        let (hook, who) = self.0.act_as.as_ref().zip(who)?;
        Some(Box::pin(async move {
            let (head, body) = std::mem::take(request).into_parts();
            *request = Request::from_parts(hook(who.clone(), head).await?, body);
            Ok(())
        }))
    }

    pub(super) fn send(&self, request: Request) -> impl Future<Output = Result<Response, Error>> {
        self.0.service.send(request)
    }
}

#[inline(never)]
fn pass(name: &HeaderName, outer: &HeaderMap, inner: &mut HeaderMap) {
    // A fixed value outranks the client's.
    if inner.contains_key(name) {
        return;
    }
    let values = outer.get_all(name).into_iter();
    values.for_each(|value| _ = inner.append(name, value.clone()));
    if name == AUTHORIZATION {
        hide_token(inner);
    }
}

/// The host, and the trace context of `_meta`, or else that of the headers.
fn add_context(outer: &Parts, envelope: &Envelope, inner: &mut HeaderMap) {
    const PARENT: HeaderName = HeaderName::from_static("traceparent");
    const STATE: HeaderName = HeaderName::from_static("tracestate");
    let (mut host, mut parent, mut state) = (None, None, None);
    // One pass is quicker than to hash three names.
    for (name, value) in &outer.headers {
        let first = match name.as_str() {
            "host" => &mut host,
            "traceparent" => &mut parent,
            "tracestate" => &mut state,
            _ => continue,
        };
        first.get_or_insert(value);
    }
    match (host, outer.uri.authority()) {
        (Some(host), _) => _ = inner.insert(HOST, host.clone()),
        // HTTP/2 has the host in the URI.
        (None, Some(authority)) => set_text(inner, HOST, authority.as_str()),
        (None, None) => {}
    }
    if let Some((parent, state)) = envelope.trace_context() {
        set_text(inner, PARENT, &parent);
        set_text(inner, STATE, &state);
        return;
    }
    parent.inspect(|&value| _ = inner.insert(PARENT, value.clone()));
    state.inspect(|&value| _ = inner.insert(STATE, value.clone()));
}

/// `Display` takes a fiftieth of a small call for an IPv4 address.
fn written(address: IpAddr) -> String {
    let IpAddr::V4(address) = address else {
        return address.to_string();
    };
    let mut text = String::with_capacity(16);
    for octet in address.octets() {
        text.push_str(itoa::Buffer::new().format(octet));
        text.push('.');
    }
    text.pop();
    text
}

fn set_text(headers: &mut HeaderMap, name: HeaderName, text: &str) {
    if !text.is_empty()
        && let Ok(value) = text.try_into()
    {
        _ = headers.insert(name, value);
    }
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
