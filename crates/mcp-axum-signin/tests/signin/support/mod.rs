//! An app with a cookie login, called without a socket.

mod host;
mod key;
mod reply;
mod store;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::Router;
use axum::body::Body;
pub(crate) use host::{Host, document};
use http::{HeaderMap, Request};
pub(crate) use key::{Key, now};
use mcp_axum::Principal;
use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::store::{MemoryStore, Store};
use mcp_axum_signin::{Client, SignIn, SignInBuilder, User};
pub(crate) use reply::{Reply, query};
use serde_json::Value;
pub(crate) use store::Watched;
use tower::ServiceExt;

pub(crate) const ORIGIN: &str = "https://app.example";
pub(crate) const CALLBACK: &str = "https://client.example/cb";
/// The example of RFC 7636, appendix B.
pub(crate) const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
pub(crate) const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

pub(crate) type Pairs<'a> = &'a [(&'a str, &'a str)];

/// All but the store and the login.
pub(crate) fn base() -> SignInBuilder {
    unchecked().on_refresh(async |user| user)
}

/// All but the store, the login and `on_refresh`.
pub(crate) fn unchecked() -> SignInBuilder {
    SignIn::builder(ORIGIN)
        .scope("read", "Read your tickets")
        .step_up_scope("write", "Change your tickets")
        .step_up_scope("admin", "Manage your team")
        .client(Client::new("fixed", "Fixed", [CALLBACK]))
        .client(Client::new("other", "Other", [CALLBACK]))
        .allow_loopback_documents()
}

/// All but the store.
pub(crate) fn settings() -> SignInBuilder {
    with_login(base())
}

/// The cookie is `NAME` or `NAME@TENANT`. A `guest` may only read.
pub(crate) fn with_login(settings: SignInBuilder) -> SignInBuilder {
    settings
        .login_page("/login")
        .user(async |headers: HeaderMap| {
            let cookie = headers.get("cookie")?.to_str().ok()?;
            Some(match cookie.split_once('@') {
                Some((name, tenant)) => User::new(name).with_tenant(tenant),
                None if cookie == "guest" => User::new(cookie).with_scopes(["read"]),
                None => User::new(cookie),
            })
        })
}

/// `defaults`, with each change in place of the parameter of its name. An empty one removes it.
pub(crate) fn encode(defaults: Pairs<'_>, changes: Pairs<'_>) -> String {
    let is_kept = |(name, _): &&(&str, &str)| changes.iter().all(|(changed, _)| changed != name);
    let pairs = defaults.iter().filter(is_kept).chain(changes);
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs.filter(|(_, value)| !value.is_empty()))
        .finish()
}

#[derive(Clone)]
pub(crate) struct App {
    pub(crate) sign_in: SignIn,
    pub(crate) router: Router,
}

impl App {
    pub(crate) async fn new() -> Self {
        Self::with(settings()).await
    }

    pub(crate) async fn with(settings: SignInBuilder) -> Self {
        Self::on(MemoryStore::new(), settings).await
    }

    pub(crate) async fn on(store: impl Store, settings: SignInBuilder) -> Self {
        let sign_in = settings.store(store).build().await.unwrap();
        Self {
            router: sign_in.router(),
            sign_in,
        }
    }

    pub(crate) async fn send(
        &self,
        method: &str,
        uri: &str,
        headers: Pairs<'_>,
        body: String,
    ) -> Reply {
        let mut request = Request::builder().method(method).uri(uri);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let request = request.body(Body::from(body)).unwrap();
        Reply::read(self.router.clone().oneshot(request).await.unwrap()).await
    }

    pub(crate) async fn get(&self, uri: &str, cookie: &str) -> Reply {
        self.send("GET", uri, &[("cookie", cookie)], String::new())
            .await
    }

    pub(crate) async fn post(&self, uri: &str, form: Pairs<'_>) -> Reply {
        self.send("POST", uri, &[], encode(form, &[])).await
    }

    pub(crate) async fn register(&self, metadata: Value) -> Reply {
        self.send("POST", "/oauth/register", &[], metadata.to_string())
            .await
    }

    pub(crate) async fn authorize(&self, user: &str, changes: Pairs<'_>) -> Reply {
        // Each is another request, as it would be with a real client's new challenge.
        static REQUESTS: AtomicUsize = AtomicUsize::new(0);
        let nonce = REQUESTS.fetch_add(1, Relaxed).to_string();
        let request = [
            ("nonce", &*nonce),
            ("response_type", "code"),
            ("client_id", "fixed"),
            ("redirect_uri", CALLBACK),
            ("state", "a b&c"),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
        ];
        self.get(
            &format!("/oauth/authorize?{}", encode(&request, changes)),
            user,
        )
        .await
    }

    pub(crate) async fn answer(&self, page: &Reply, decision: &str, headers: Pairs<'_>) -> Reply {
        let form = [
            ("ticket", &*page.attribute("value")),
            ("decision", decision),
        ];
        self.send(
            "POST",
            &page.attribute("action"),
            headers,
            encode(&form, &[]),
        )
        .await
    }

    /// Allows with these further fields, and redeems the code.
    pub(crate) async fn allow(&self, page: &Reply, user: &str, fields: Pairs<'_>) -> Reply {
        let form = [("ticket", &*page.attribute("value")), ("decision", "allow")];
        let (action, form) = (page.attribute("action"), encode(&form, fields));
        let reply = self.send("POST", &action, &[("cookie", user)], form).await;
        self.redeem(&reply.sent("code"), &[]).await.ok()
    }

    pub(crate) async fn code(&self, user: &str, changes: Pairs<'_>) -> String {
        let page = self.authorize(user, changes).await;
        self.answer(&page, "allow", &[("cookie", user)])
            .await
            .sent("code")
    }

    pub(crate) async fn redeem(&self, code: &str, changes: Pairs<'_>) -> Reply {
        self.redeem_with(&[], code, changes).await
    }

    pub(crate) async fn redeem_with(
        &self,
        headers: Pairs<'_>,
        code: &str,
        changes: Pairs<'_>,
    ) -> Reply {
        let request = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("client_id", "fixed"),
            ("code_verifier", VERIFIER),
        ];
        self.send("POST", "/oauth/token", headers, encode(&request, changes))
            .await
    }

    /// The token response of a whole flow. Both of its requests get the changes.
    pub(crate) async fn connect(&self, user: &str, changes: Pairs<'_>) -> Reply {
        self.redeem(&self.code(user, changes).await, changes)
            .await
            .ok()
    }

    pub(crate) async fn refresh(&self, tokens: &Reply, changes: Pairs<'_>) -> Reply {
        let request = [
            ("grant_type", "refresh_token"),
            ("refresh_token", &*tokens.text("refresh_token")),
        ];
        self.send("POST", "/oauth/token", &[], encode(&request, changes))
            .await
    }

    pub(crate) async fn verify(&self, tokens: &Reply) -> Result<Principal, VerifyError> {
        self.sign_in
            .verifier()
            .verify(&tokens.text("access_token"))
            .await
    }

    pub(crate) async fn scopes(&self, tokens: &Reply) -> String {
        self.verify(tokens)
            .await
            .unwrap()
            .scopes()
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub(crate) async fn assert_ended(&self, tokens: &Reply) {
        assert!(!self.verify(tokens).await.unwrap_err().is_unavailable());
        assert_eq!(
            self.refresh(tokens, &[]).await.error(),
            (400, "invalid_grant".into())
        );
    }
}
