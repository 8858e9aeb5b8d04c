use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum_protocol::Icon;
use serde_json::{Value, json};

use super::mcp::Stack;
use super::revoke::refusing_revoked;
use super::{Adapter, Attached, Endpoint, Mcp};
use crate::auth::{self, Extracting, IntoPrincipal, Login, Policy, Verifier};
use crate::config::{Limits, ReplyMode, Settings};
use crate::dispatch::Server;
use crate::error::BuildError;
use crate::layers::{BearerLayer, BodyLimitLayer, OriginLayer};
use crate::routing::McpRouter;
use crate::runtime::{Backends, Runtime, Sealer, SealingKey};
use crate::schema::{Manner, Spelling};
use crate::store::{Bus, MemoryStore, SharedQuotas, Store};
use crate::util::digest;
use crate::wire::SERVED;

/// The settings of an endpoint. Start with [`Mcp::builder`].
///
/// No setter fails. [`build`](Self::build) reports the first mistake.
#[must_use]
pub struct McpBuilder {
    server_info: Value,
    settings: Settings,
    path: String,
    origin: Result<OriginLayer, BuildError>,
    bearer: Option<BearerLayer>,
    login: Option<Login>,
    metadata_at_root: bool,
    backends: Backends,
    sealing_key: Option<SealingKey>,
    accepted_keys: Vec<SealingKey>,
    adapter: Option<Box<dyn Adapter>>,
}

impl McpBuilder {
    pub(super) fn new(name: String, version: String) -> Self {
        Self {
            server_info: json!({"name": name, "version": version}),
            settings: Settings {
                limits: Limits::default(),
                policy: Policy::default(),
                arguments: Manner::default(),
                revisions: vec![SERVED],
                instructions: None,
                reply_mode: ReplyMode::default(),
                stream_after: Duration::from_secs(5),
                keep_alive: Duration::from_secs(15),
                revocable: false,
                page_size: 1000,
                cache_lists_for: Duration::ZERO,
            },
            path: "/mcp".to_owned(),
            origin: Ok(OriginLayer::new()),
            bearer: None,
            login: None,
            metadata_at_root: false,
            backends: Backends {
                store: Arc::new(MemoryStore::new()),
                bus: None,
                quotas: None,
            },
            sealing_key: None,
            accepted_keys: Vec::new(),
            adapter: None,
        }
    }

    /// Sets the server's name as people see it.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.server_info["title"] = title.into().into();
        self
    }

    /// Sets the server's icon. It goes out with every result, so give a URL and not inline data.
    pub fn icon(mut self, icon: Icon) -> Self {
        self.server_info["icons"] = json!([icon]);
        self
    }

    /// Tells models how to use the server.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.settings.instructions = Some(instructions.into());
        self
    }

    /// Sets where [`Mcp::router`] routes the endpoint. The default is `/mcp`.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.path = path.into();
        self
    }

    /// Requires a bearer token that `verifier` accepts. If the verifier names a resource URL, its
    /// host is allowed and its metadata is served.
    pub fn auth(mut self, verifier: impl Verifier) -> Self {
        self.settings.policy.authenticates = true;
        self.bearer = Some(BearerLayer::new(verifier));
        self
    }

    /// Takes the caller from the app's own login: an async function over any extractors.
    ///
    /// `None`, a redirect or a rejected extractor gets a 401. A tenant must be in the principal,
    /// wherever it comes from, since stored results belong to the principal. Beside
    /// [`auth`](Self::auth) either one lets a caller in, and two different callers are refused.
    ///
    /// ```
    /// # use mcp_axum::{Mcp, Principal};
    /// # async fn find_user(_: &[u8]) -> Option<String> { None }
    /// let builder = Mcp::builder("app", "1.0.0").login(async |headers: http::HeaderMap| {
    ///     let user = find_user(headers.get("x-api-key")?.as_bytes()).await?;
    ///     Some(Principal::builder("app", user).build())
    /// });
    /// ```
    pub fn login<F, T: 'static>(self, login: F) -> Self
    where
        F: Extracting<T, (), Output: IntoPrincipal>,
    {
        self.login_with_state((), login)
    }

    /// As [`login`](Self::login), for extractors that need the app's state.
    pub fn login_with_state<F, T: 'static, S>(mut self, state: S, login: F) -> Self
    where
        F: Extracting<T, S, Output: IntoPrincipal>,
        S: Send + Sync + 'static,
    {
        self.settings.policy.authenticates = true;
        self.login = Some(auth::login(state, login));
        self
    }

    /// Lets [`Mcp::revoke`] work. Every instance needs it, and then reads the store every 3 s.
    pub fn revocable(mut self) -> Self {
        self.settings.revocable = true;
        self
    }

    /// Lets callers in with no token. Without [`auth`](Self::auth) they can use everything, on a
    /// public host too. With it, they can use the entries marked `public`.
    pub fn anonymous(mut self) -> Self {
        self.settings.policy.allows_anonymous = true;
        self
    }

    /// Hides entries from callers that lack their scopes. By default those stay listed, so that a
    /// client can ask for more scope.
    pub fn hide_unauthorized(mut self) -> Self {
        self.settings.policy.hides_unauthorized = true;
        self
    }

    /// Also serves the OAuth metadata at `/.well-known/oauth-protected-resource`, for clients that
    /// look only there. One endpoint of an app can have this. A nested one needs
    /// [`Mcp::metadata_router`] too.
    pub fn metadata_at_root(mut self) -> Self {
        self.metadata_at_root = true;
        self
    }

    /// Refuses the arguments of tools and prompts that would otherwise be repaired, such as `"5"`
    /// for an integer, or `userId` for `user_id`.
    pub fn strict_arguments(mut self) -> Self {
        self.settings.arguments.spelling = Spelling::Refused;
        self
    }

    /// Refuses an argument that a tool or prompt does not have, at any depth, and names the
    /// nearest that it has. By default such an argument is ignored.
    pub fn refuse_unknown_arguments(mut self) -> Self {
        self.settings.arguments.refuses_unknown = true;
        self
    }

    /// Allows a host besides loopback. See [`OriginLayer::allow_host`].
    pub fn allow_host(mut self, host: impl AsRef<str>) -> Self {
        self.origin = self
            .origin
            .and_then(|layer| layer.allow_host(host.as_ref()));
        self
    }

    /// Allows pages at an origin. See [`OriginLayer::allow_origin`].
    pub fn allow_origin(mut self, origin: impl AsRef<str>) -> Self {
        self.origin = self
            .origin
            .and_then(|layer| layer.allow_origin(origin.as_ref()));
        self
    }

    /// Believes the forwarded headers of a proxy. See [`OriginLayer::trust_proxy`].
    pub fn trust_proxy(mut self, network: impl AsRef<str>) -> Self {
        self.origin = self
            .origin
            .and_then(|layer| layer.trust_proxy(network.as_ref()));
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Forces JSON or streamed replies.
    pub fn reply_mode(mut self, mode: ReplyMode) -> Self {
        self.settings.reply_mode = mode;
        self
    }

    /// Sets how long a call can be silent before its reply becomes a stream. The default is 5 s,
    /// and it is never later than the [`keep_alive`](Self::keep_alive).
    pub fn stream_after(mut self, silence: Duration) -> Self {
        self.settings.stream_after = silence;
        self
    }

    /// Sets the longest silence on a stream. The default is 15 s. Keep it under half of the
    /// shortest read timeout between the server and its clients.
    pub fn keep_alive(mut self, interval: Duration) -> Self {
        self.settings.keep_alive = interval;
        self
    }

    /// Sets the entries on one page of a list. The default is 1,000, since some clients read only
    /// the first page.
    pub fn page_size(mut self, entries: usize) -> Self {
        self.settings.page_size = entries;
        self
    }

    /// Lets clients reuse lists and `server/discover` for this long. The default is not at all.
    pub fn cache_lists_for(mut self, duration: Duration) -> Self {
        self.settings.cache_lists_for = duration;
        self
    }

    /// Keeps idempotency records, stored handles, tasks and sessions in `store`. The default is a
    /// [`MemoryStore`], which a restart empties.
    pub fn store(mut self, store: impl Store) -> Self {
        self.backends.store = Arc::new(store);
        self
    }

    /// Carries updates between instances on `bus`, in place of the store's own.
    pub fn bus(mut self, bus: impl Bus) -> Self {
        self.backends.bus = Some(Arc::new(bus));
        self
    }

    /// Holds each principal to its rate and concurrency over all instances, and not on each.
    pub fn shared_quotas(mut self, quotas: impl SharedQuotas) -> Self {
        self.backends.quotas = Some(Arc::new(quotas));
        self
    }

    /// Seals handles and request state with `key`. The default is a random key, which no other
    /// process has.
    pub fn sealing_key(mut self, key: impl Into<SealingKey>) -> Self {
        self.sealing_key = Some(key.into());
        self
    }

    /// Also opens what `key` sealed. To rotate, have every instance accept the new key, then have
    /// them seal with it and accept the old one until its handles have expired.
    pub fn accept_sealing_key(mut self, key: impl Into<SealingKey>) -> Self {
        self.accepted_keys.push(key.into());
        self
    }

    /// Also serves older revisions of the protocol. It takes the `Legacy` of `mcp-axum-legacy`.
    pub fn legacy(mut self, adapter: impl Adapter) -> Self {
        self.adapter = Some(Box::new(adapter));
        self
    }

    /// Checks the settings and the router, and makes the endpoint.
    pub fn build(mut self, router: McpRouter) -> Result<Mcp, BuildError> {
        self.check()?;
        let (path, origin) = (route_path(&self.path)?, self.origin_layer()?);
        if let Some(adapter) = &self.adapter {
            self.settings.revisions.extend(adapter.revisions_at(&path));
        }
        let body_limit = BodyLimitLayer::new(&self.settings.limits);
        let sealing_key = self.sealing_key.unwrap_or_else(|| digest::random().into());
        let sealer = Sealer::new(sealing_key, self.accepted_keys);
        let runtime = Runtime::new(
            self.settings,
            self.server_info.to_string(),
            self.backends,
            sealer,
        );
        let server = Server::new(runtime, router)?;
        let attached = match self.adapter {
            Some(adapter) => adapter.attach(Endpoint(server.clone()), &path)?,
            None => Attached::default(),
        };
        if let Some(login) = self.login {
            let bearer = self.bearer.unwrap_or_else(BearerLayer::refusing_all);
            self.bearer = Some(bearer.with_login(login));
        }
        let bearer = self
            .bearer
            .map(|layer| refusing_revoked(layer.mounted_at(&path), &server.runtime));
        server.resume(&server.catalogue.entries());
        Mcp::new(
            server,
            Stack {
                path,
                origin,
                bearer,
                metadata_at_root: self.metadata_at_root,
                body_limit,
                attached,
            },
        )
    }

    fn check(&self) -> Result<(), BuildError> {
        self.settings.limits.check()?;
        if self.settings.keep_alive < Duration::from_millis(1) {
            return Err(BuildError::setting(
                "keep_alive",
                "it must be at least 1 ms",
            ));
        }
        if self.settings.page_size == 0 {
            return Err(BuildError::setting(
                "page_size",
                "a page must hold at least one entry",
            ));
        }
        if self.sealing_key.is_none() && self.backends.store.is_shared() {
            let problem = "instances that share a store must share a key, or one cannot open what another sealed; set it";
            return Err(BuildError::setting("sealing_key", problem));
        }
        Ok(())
    }

    fn origin_layer(&self) -> Result<OriginLayer, BuildError> {
        let (origin, policy) = (self.origin.clone()?, self.settings.policy);
        if let Some(host) = origin
            .public_host()
            .filter(|_| !policy.authenticates && !policy.allows_anonymous)
        {
            let problem = format!(
                "anyone who can reach `{host}` could call every tool; add `.auth(…)` or `.login(…)`, or `.anonymous()` if that is meant"
            );
            return Err(BuildError::setting("allow_host", problem));
        }
        match self.bearer.as_ref().and_then(BearerLayer::resource) {
            Some(resource) => origin.allow_host(resource.host()),
            None => Ok(origin),
        }
    }
}

/// A path as axum routes it, with no slash at its end unless it is the root.
pub fn route_path(path: &str) -> Result<String, BuildError> {
    let segments: Vec<_> = path
        .trim()
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    let is_literal = |segment: &&str| {
        segment
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte))
            && !matches!(*segment, "." | "..")
    };
    if !segments.iter().all(is_literal) {
        let problem = format!(
            "`{path}` must be a plain path such as `/mcp`; for a path with parameters, `nest` the router under it"
        );
        return Err(BuildError::setting("path", problem));
    }
    Ok(format!("/{}", segments.join("/")))
}

impl fmt::Debug for McpBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpBuilder")
            .field("path", &self.path)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
