use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::map_request;
use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::route::App;
use tower::layer::layer_fn;

use super::base::tower_sessions::Session;
use super::base::{AuthManager, AuthSession, AuthUser, AuthnBackend, UserId};
use super::{MemoryStore, logged_in};
use crate::{SignIn, SignInBuilder, User};

type MapUser<Account> = Arc<dyn Fn(&Account, User) -> User + Send + Sync>;

/// The app's axum-login backend, as sign-in and route tools use it. A user's subject is their id.
#[derive(Clone)]
#[must_use]
pub struct AxumLogin<B: AuthnBackend> {
    backend: B,
    map_user: MapUser<B::User>,
}

/// The account that a tool's request acts as.
#[derive(Clone)]
struct Caller<Account>(Account);

impl<B> AxumLogin<B>
where
    B: AuthnBackend + 'static,
    UserId<B>: FromStr,
{
    /// Takes the backend that the app gives to its `AuthManagerLayerBuilder`.
    pub fn new(backend: B) -> Self {
        let map_user = Arc::new(|_: &B::User, user| user);
        Self { backend, map_user }
    }

    /// Adds a name, a tenant or scopes to an account's [`User`]. Its subject stays the account's id.
    pub fn map_user(
        mut self,
        map: impl Fn(&B::User, User) -> User + Send + Sync + 'static,
    ) -> Self {
        self.map_user = Arc::new(map);
        self
    }

    /// [`SignIn::builder`] with its `user` and `on_refresh` set. A grant ends once the backend no
    /// longer finds its user. It outlasts a change of password, so call [`SignIn::disconnect_all`] then.
    pub fn sign_in(&self, origin: impl Into<String>) -> SignInBuilder {
        let (browsing, refreshing) = (self.clone(), self.clone());
        SignIn::builder(origin)
            .user(async move |auth: AuthSession<B>| Some(browsing.user(&logged_in(auth).await?)))
            .on_refresh(move |user| {
                let login = refreshing.clone();
                async move {
                    let found = login.find(user.subject()).await;
                    found.map(|account| Some(login.user(&account?)))
                }
            })
    }

    /// The app for route tools, in which the caller is logged in for one request. Give it the routes
    /// without the auth layer and any CSRF layer. The app's session store is never touched.
    ///
    /// A machine, or a subject that the backend does not find, gets a tool error. A caller with no
    /// principal is not logged in.
    pub fn app(&self, routes: Router) -> App {
        let (backend, login) = (self.backend.clone(), self.clone());
        let manager = move |inner| AuthManager::new(inner, backend.clone(), "axum-login.data");
        let routes = routes
            .layer(map_request(log_in::<B>))
            .layer(layer_fn(manager))
            .layer(map_request(add_unsaved_session));
        App::new(routes).act_as(move |who, mut head| {
            let login = login.clone();
            async move {
                let account = match who.is_machine() {
                    true => None,
                    false => login.find(who.subject()).await?,
                };
                head.extensions.insert(Caller(account.ok_or_else(no_user)?));
                Ok(head)
            }
        })
    }

    async fn find(&self, subject: &str) -> Result<Option<B::User>, Error> {
        // `07` would otherwise be a second subject of the user 7.
        let is_exact = |id: &UserId<B>| id.to_string() == subject;
        let Some(id) = subject.parse().ok().filter(is_exact) else {
            return Ok(None);
        };
        self.backend.get_user(&id).await.map_err(Error::internal)
    }

    fn user(&self, account: &B::User) -> User {
        let subject = account.id().to_string();
        let mut user = (self.map_user)(account, User::new(&subject));
        user.person.subject = subject;
        user
    }
}

fn no_user() -> Error {
    let text = "This tool acts as a user of the app, and the caller is not one.";
    Error::from_response((StatusCode::FORBIDDEN, text))
}

async fn add_unsaved_session(mut request: Request) -> Request {
    let session = Session::new(None, Arc::new(MemoryStore::default()), None);
    request.extensions_mut().insert(session);
    request
}

async fn log_in<B: AuthnBackend + 'static>(mut request: Request) -> Result<Request, Error> {
    let extensions = request.extensions_mut();
    if let Some(Caller(account)) = extensions.remove::<Caller<B::User>>()
        && let Some(auth) = extensions.get_mut::<AuthSession<B>>()
    {
        auth.login(&account).await.map_err(Error::internal)?;
    }
    Ok(request)
}

impl<B: AuthnBackend> fmt::Debug for AxumLogin<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AxumLogin").finish_non_exhaustive()
    }
}
