//! The settings.

mod build;
mod machines_and_companies;
mod pages;
mod rate_limit;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use mcp_axum::auth::{Dpop, Extracting};
use mcp_axum::store::Store;
use mcp_axum_outbound::Reach;

use self::rate_limit::RateSettings;
use crate::clients::Lookup;
use crate::pages::PageSettings;
use crate::scopes::Scopes;
use crate::server::Lifetimes;
use crate::upstream::Companies;
use crate::user::{UserFn, answer};
use crate::{Account, Client, IntoUser, Machine, SignIn, Upstream, User};

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 3600);

/// The settings of a [`SignIn`]. It needs a [`store`](Self::store),
/// [`on_refresh`](Self::on_refresh), and either [`user`](Self::user) with
/// [`login_page`](Self::login_page), or [`upstream`](Self::upstream).
#[must_use]
pub struct SignInBuilder {
    origin: String,
    resource: Option<String>,
    name: Option<String>,
    path: String,
    store: Option<Arc<dyn Store>>,
    user: Option<UserFn<Parts>>,
    login_page: Option<String>,
    return_parameter: String,
    upstream: Vec<(Upstream, UserFn<Account>)>,
    on_refresh: Option<UserFn<User>>,
    pages: PageSettings,
    rates: RateSettings,
    scopes: Scopes,
    implications: Vec<(String, Vec<String>)>,
    clients: Vec<Client>,
    fixed_machines: Vec<Machine>,
    machines: Option<Lookup<String, Machine>>,
    companies: Option<Arc<Companies>>,
    company_sign_in: bool,
    dpop: Option<Dpop>,
    registers: bool,
    document_hosts: Option<Vec<String>>,
    reach: Reach,
    times: Lifetimes,
    /// A setter whose second call has undone its first.
    repeated: Option<&'static str>,
}

impl SignIn {
    /// Starts the settings for the app at `origin`, such as `https://help.example.com`. That is the
    /// tokens' issuer. Plain HTTP is only for loopback.
    pub fn builder(origin: impl Into<String>) -> SignInBuilder {
        SignInBuilder {
            origin: origin.into(),
            resource: None,
            name: None,
            path: "/oauth".to_owned(),
            store: None,
            user: None,
            login_page: None,
            return_parameter: "next".to_owned(),
            upstream: Vec::new(),
            on_refresh: None,
            pages: PageSettings::default(),
            rates: RateSettings::default(),
            scopes: Scopes::default(),
            implications: Vec::new(),
            clients: Vec::new(),
            fixed_machines: Vec::new(),
            machines: None,
            companies: None,
            company_sign_in: false,
            dpop: Some(mcp_axum_oauth::parts::dpop()),
            registers: true,
            document_hosts: None,
            reach: Reach::Public,
            repeated: None,
            times: Lifetimes {
                token: 15 * MINUTE,
                grant: 90 * DAY,
                idle: 30 * DAY,
                grace: MINUTE / 2,
                key: 60 * MINUTE,
            },
        }
    }
}

fn ask<T, F>(function: impl Fn(T) -> F + Send + Sync + 'static) -> UserFn<T>
where
    F: Future<Output: IntoUser> + Send + 'static,
{
    Box::new(move |input| {
        let output = function(input);
        Box::pin(async { answer(output.await) })
    })
}

impl SignInBuilder {
    fn only_once(&mut self, setter: &'static str, is_set: bool) {
        self.repeated = self.repeated.or(is_set.then_some(setter));
    }

    /// Sets where grants are kept. All instances must share it.
    pub fn store(mut self, store: impl Store) -> Self {
        self.only_once("store", self.store.is_some());
        self.store = Some(Arc::new(store));
        self
    }

    /// Sets the URL of the MCP endpoint, which is the tokens' audience. The default is
    /// `{origin}/mcp`.
    pub fn resource(mut self, url: impl Into<String>) -> Self {
        self.only_once("resource", self.resource.is_some());
        self.resource = Some(url.into());
        self
    }

    /// Sets what the pages call the app. The default is its host.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the path that the routes are under. The default is `/oauth`.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.path = path.into();
        self
    }

    /// Says who is logged in, with an async function over any extractors.
    ///
    /// `None`, a 401 or a redirect sends the browser to the [`login_page`](Self::login_page). Any
    /// other error or rejection is shown as it is.
    pub fn user<T: 'static>(self, function: impl Extracting<T, (), Output: IntoUser>) -> Self {
        self.user_with_state((), function)
    }

    /// As [`user`](Self::user), for extractors that need the app's state.
    pub fn user_with_state<T: 'static, S: Clone + Send + Sync + 'static>(
        mut self,
        state: S,
        function: impl Extracting<T, S, Output: IntoUser>,
    ) -> Self {
        self.only_once("user", self.user.is_some());
        self.user = Some(ask(move |mut parts: Parts| {
            let (state, function) = (state.clone(), function.clone());
            async move { function.call(&mut parts, &state).await }
        }));
        self
    }

    /// Sets the app's login page, as a path or a URL. It gets `?next=…`, and must send the browser
    /// there after the login. That is a path for a path, and a URL for a URL. A fragment stays at the end:
    /// `/#/login` becomes `/?next=…#/login`.
    pub fn login_page(mut self, page: impl Into<String>) -> Self {
        self.login_page = Some(page.into());
        self
    }

    /// Renames the login page's parameter `next`.
    pub fn return_parameter(mut self, name: impl Into<String>) -> Self {
        self.return_parameter = name.into();
        self
    }

    /// Has users log in at a provider. `user` says who an account is here, or refuses it with
    /// `None`. Anyone can have an account at Google or GitHub.
    ///
    /// Call it for each provider to offer several, each with an [`id`](Upstream::id). Two of them can
    /// give the same subject to different people, so `user` must keep those apart.
    pub fn upstream<F>(
        mut self,
        provider: Upstream,
        user: impl Fn(Account) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: IntoUser> + Send + 'static,
    {
        self.upstream.push((provider, ask(user)));
        self
    }

    /// Asks the app whether the user may go on, and with which scopes. This is required. It runs
    /// before each token is issued, and once in each token lifetime while a webhook is open.
    ///
    /// `None`, or another subject or tenant, ends the grant. An error gives 503, and the client can
    /// try again.
    pub fn on_refresh<F>(mut self, user: impl Fn(User) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: IntoUser> + Send + 'static,
    {
        self.only_once("on_refresh", self.on_refresh.is_some());
        self.on_refresh = Some(ask(user));
        self
    }

    /// Declares a scope that clients ask for at first, and get if they name none. The consent page
    /// shows `description`, such as "Read your tickets".
    pub fn scope(mut self, name: impl Into<String>, description: impl Into<String>) -> Self {
        let name = name.into();
        self.scopes.defaults.push(name.clone());
        self.step_up_scope(name, description)
    }

    /// Declares a scope that a client gets only by naming it, as it does when a tool demands it.
    pub fn step_up_scope(
        mut self,
        name: impl Into<String>,
        description: impl Into<String>,
    ) -> Self {
        self.scopes.declare(name.into(), description.into());
        self
    }

    /// Gives whoever has `scope` the `implied` scopes too. Its description should cover them.
    pub fn implies(
        mut self,
        scope: impl Into<String>,
        implied: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let implied = implied.into_iter().map(Into::into).collect();
        self.implications.push((scope.into(), implied));
        self
    }

    /// Adds a client that is fixed in code.
    pub fn client(mut self, client: Client) -> Self {
        self.clients.push(client);
        self
    }

    /// Turns dynamic registration off, and refuses the clients that have registered.
    pub fn without_registration(mut self) -> Self {
        self.registers = false;
        self
    }

    /// Accepts clients' metadata documents only from exactly these hosts, which may be none.
    pub fn document_hosts(mut self, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.only_once("document_hosts", self.document_hosts.is_some());
        self.document_hosts = Some(hosts.into_iter().map(Into::into).collect());
        self
    }

    /// Lets metadata documents be on loopback, also with plain HTTP. Anyone can then have the server
    /// send a GET to its own machine, so this is for development and tests.
    pub fn allow_loopback_documents(mut self) -> Self {
        self.reach = Reach::PublicAndLoopback;
        self
    }

    /// How long an access token lasts, from a second to a day. The default is 15 minutes.
    pub fn token_lifetime(mut self, lifetime: Duration) -> Self {
        self.times.token = lifetime;
        self
    }

    /// How long a grant lasts before the user must sign in again. The default is 90 days.
    pub fn grant_lifetime(mut self, lifetime: Duration) -> Self {
        self.times.grant = lifetime;
        self
    }

    /// How long a grant lasts with no refresh. The default is 30 days.
    pub fn grant_idle_time(mut self, time: Duration) -> Self {
        self.times.idle = time;
        self
    }

    /// How long a spent refresh token still works, for a client with several processes. It also
    /// works until the token that replaced it is used. A later use ends the grant. The default is
    /// 30 seconds, and with zero each token works strictly once.
    pub fn refresh_grace(mut self, grace: Duration) -> Self {
        self.times.grace = grace;
        self
    }

    /// How long an instance signs with one key. The default is an hour.
    pub fn key_lifetime(mut self, lifetime: Duration) -> Self {
        self.times.key = lifetime;
        self
    }
}

impl fmt::Debug for SignInBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignInBuilder")
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}
