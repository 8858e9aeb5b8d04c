mod build;
mod operations;
mod tools;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum_protocol::Icon;
use serde_json::{Value, json};

use super::ServerCard;
use crate::approval::Page;
use crate::auth::{self, Extracting, IntoPrincipal, Login, Verifier};
use crate::config::{Limits, ReplyMode, Settings};
use crate::error::BuildError;
use crate::host::Plugin;
use crate::layers::{BearerLayer, OriginLayer};
use crate::routing::Resolver;
use crate::runtime::{Backends, Controls, SealingKey, TenantLimits};
use crate::schema::Spelling;
use crate::store::{Bus, MemoryStore, SharedQuotas, Store};
use crate::wire::SERVED;

/// The settings of an endpoint. Start with [`Mcp::builder`](crate::Mcp::builder).
///
/// No setter fails. [`build`](Self::build) reports the first mistake. A second call of a setter that
/// takes a whole component, such as [`auth`](Self::auth) or [`limits`](Self::limits), is one.
#[must_use]
pub struct McpBuilder {
    /// The setters that may be called only once, in the order of their calls.
    called: Vec<&'static str>,
    server_info: Value,
    settings: Settings,
    path: String,
    origin: Result<OriginLayer, BuildError>,
    bearer: Option<BearerLayer>,
    login: Option<Login>,
    metadata_at_root: bool,
    card: Option<ServerCard>,
    backends: Backends,
    controls: Controls,
    fixed_tenant_limits: Option<TenantLimits>,
    sealing_key: Option<SealingKey>,
    accepted_keys: Vec<SealingKey>,
    plugins: Vec<Box<dyn Plugin>>,
    approval_page: Option<Box<dyn Page>>,
    resolver: Option<Resolver>,
    #[cfg(feature = "search")]
    search: Option<crate::search::Search>,
}

impl McpBuilder {
    pub(super) fn new(name: String, version: String) -> Self {
        Self {
            called: Vec::new(),
            server_info: json!({"name": name, "version": version}),
            settings: Settings {
                revisions: vec![SERVED],
                ..Settings::default()
            },
            path: "/mcp".to_owned(),
            origin: Ok(OriginLayer::new()),
            bearer: None,
            login: None,
            metadata_at_root: false,
            card: None,
            backends: Backends {
                store: Arc::new(MemoryStore::new()),
                bus: None,
                quotas: None,
            },
            controls: Controls::default(),
            fixed_tenant_limits: None,
            sealing_key: None,
            accepted_keys: Vec::new(),
            plugins: Vec::new(),
            approval_page: None,
            resolver: None,
            #[cfg(feature = "search")]
            search: None,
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

    /// Sets where [`Mcp::router`](crate::Mcp::router) routes the endpoint. The default is `/mcp`.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.path = path.into();
        self
    }

    /// Requires a bearer token that `verifier` accepts. If the verifier names a resource URL, its
    /// host is allowed and its metadata is served.
    pub fn auth(mut self, verifier: impl Verifier) -> Self {
        self.settings.policy.authenticates = true;
        self.called.push("auth");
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
    ///
    /// | The function or an extractor gives | The request |
    /// |---|---|
    /// | A `Principal` | Goes on as that caller |
    /// | `None` | Gets 401, or with `anonymous()` goes on with no principal |
    /// | A redirect, 400, 401, 404 or 422 | Gets 401 |
    /// | 5xx | Gets 500, with the text in the log |
    /// | Another status | Gets that status |
    ///
    /// A request with both a token and a login gets the token's scopes, and a 400 if the two differ in
    /// subject or tenant. An idempotency key that comes again under another value in the endpoint's
    /// path, as in `/{tenant}/mcp`, is refused as reused.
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
        self.called.push("login");
        self.settings.policy.has_login = true;
        self.login = Some(auth::login(state, login));
        self
    }

    /// Sets the page on which people [approve calls](crate::approval), such as `sign_in.approvals()`.
    /// It needs a [`store`](Self::store).
    pub fn approvals(mut self, page: impl Page) -> Self {
        self.called.push("approvals");
        self.settings.approval_url = Some(page.url().trim_end_matches('/').to_owned());
        self.approval_page = Some(Box::new(page));
        self
    }

    /// Lets [`Mcp::revoke`](crate::Mcp::revoke) work. Every instance needs it and a
    /// [`store`](Self::store), which it then reads every 3 s.
    pub fn revocable(mut self) -> Self {
        self.settings.revocable = true;
        self
    }

    /// Lets callers in with no token. Without [`auth`](Self::auth) or [`login`](Self::login) they
    /// can use everything, on a public host too, and are anonymous whatever credentials they send.
    /// Beside either, they can use the entries marked `public`.
    ///
    /// Callers with no principal share one set of idempotency keys, tasks and handles, so their keys must
    /// be unguessable. A request that would store one of these may also have credentials: a cookie,
    /// `Authorization`, an API key or a user's name in a header, a key in the URL, or a header that its
    /// route tool passes on. Then:
    ///
    /// | The builder has | Such a request |
    /// |---|---|
    /// | Neither `login` nor `anonymous()` | Is refused. Add a `login` that reads the credentials |
    /// | `anonymous()` alone | Is anonymous |
    /// | `auth` and `anonymous()` | Is refused, since nothing has read the credentials |
    /// | `login` and `anonymous()` | Is anonymous if the login gives `None`. A REST route also needs `idempotency_layer().anonymous()` |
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
    /// [`Mcp::metadata_router`](crate::Mcp::metadata_router) too.
    pub fn metadata_at_root(mut self) -> Self {
        self.metadata_at_root = true;
        self
    }

    /// Serves a server card at `server-card` under the endpoint's path, to anyone on any origin.
    /// The server's name must then have the form `com.example/weather`.
    pub fn server_card(mut self, card: ServerCard) -> Self {
        self.called.push("server_card");
        self.card = Some(card);
        self
    }

    /// Refuses the arguments of tools and prompts that would otherwise be repaired, such as `"5"`
    /// for an integer, or `userId` for `user_id`.
    ///
    /// Repair, which is on by default, also follows these rules:
    ///
    /// - A string argument is never decoded as JSON.
    /// - A number becomes a string only if it is an integer within ±(2^53 − 1), so not `1.5` or `2.0`.
    /// - A lone item becomes a list, but not free text with a comma or a line break, which could be several.
    /// - `[]`, `{}`, `""`, `"null"`, `"none"`, `"nil"`, `"undefined"` and `"n/a"` mean absent only in a
    ///   prompt or a `read_only` tool, for an optional field that does not allow them.
    /// - A name is not respelt if a map or an alias takes it as it is.
    /// - A `serde(alias)` is read as its field, so that its bounds hold, even with this setting.
    ///   `deny_unknown_fields` refuses aliases.
    ///
    /// The `Mcp-Param-*` check and the idempotency key see the repaired arguments, and only `Envelope`
    /// keeps the text as it was sent. Arguments of more than 8,192 values get only their first fault.
    pub fn strict_arguments(mut self) -> Self {
        self.settings.arguments.spelling = Spelling::Refused;
        self
    }

    /// Ignores an argument that a tool or prompt does not have, which by default is an error.
    /// A call with a misspelt filter, or a `dry_run` that the tool lacks, then runs without it.
    ///
    /// `deny_unknown_fields` and a route tool's top level still refuse unknown names. Even without this,
    /// an object takes further names if it is a map, flattens one, has `additionalProperties` or
    /// `patternProperties`, or lists no properties below the root. And these are always left out, unless
    /// the tool has an argument of that name:
    ///
    /// | Name | When |
    /// |---|---|
    /// | `toolCallId`, `sessionId`, `action`, `chatInput` | The call has `toolCallId`, as those of workflow tools do |
    /// | `random_string` | The tool has no arguments, for which some editors make this one up |
    pub fn ignore_unknown_arguments(mut self) -> Self {
        self.settings.arguments.ignores_unknown = true;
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
        self.called.push("limits");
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
    ///
    /// Lists are sorted by name or URI. A cursor holds on any instance and across changes.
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
    /// [`MemoryStore`], which a restart empties, so idempotent and resumable tools do not build
    /// until this is called.
    pub fn store(mut self, store: impl Store) -> Self {
        self.called.push("store");
        self.settings.has_named_store = true;
        self.backends.store = Arc::new(store);
        self
    }

    /// Carries updates between instances on `bus`, in place of the store's own.
    pub fn bus(mut self, bus: impl Bus) -> Self {
        self.called.push("bus");
        self.backends.bus = Some(Arc::new(bus));
        self
    }

    /// Holds each principal to its rate and concurrency over all instances, and not on each.
    pub fn shared_quotas(mut self, quotas: impl SharedQuotas) -> Self {
        self.called.push("shared_quotas");
        self.backends.quotas = Some(Arc::new(quotas));
        self
    }

    /// Seals handles and request state with `key`. The default is a random key, which no other
    /// process has.
    pub fn sealing_key(mut self, key: impl Into<SealingKey>) -> Self {
        self.called.push("sealing_key");
        self.settings.has_lasting_key = true;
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
    pub fn legacy(mut self, legacy: impl Plugin) -> Self {
        self.called.push("legacy");
        self.plugin(legacy)
    }

    /// Adds what another crate offers through [`host`](crate::host).
    pub fn plugin(mut self, plugin: impl Plugin) -> Self {
        self.plugins.push(Box::new(plugin));
        self
    }

    /// Offers events, as in `.events(Events::new()…)` from the `mcp-axum-events` crate.
    pub fn events(mut self, events: impl Plugin) -> Self {
        self.called.push("events");
        self.plugin(events)
    }
}

impl fmt::Debug for McpBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpBuilder")
            .field("path", &self.path)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
