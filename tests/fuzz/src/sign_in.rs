//! The target for the authorization server. It allows no host of documents, so it fetches nothing.

use axum::Router;
use axum::body::{Body, to_bytes};
use http::Request;
use http::request::Builder;
use mcp_axum::store::MemoryStore;
use mcp_axum_signin::{SignIn, SignInBuilder};
use serde_json::Value;
use tower::ServiceExt;
use url::Url;
use url::form_urlencoded::byte_serialize;

use crate::{block_on, lines};

pub(crate) const FORM: &str = "application/x-www-form-urlencoded";

thread_local! {
    static SERVER: Router = server(|builder| builder);
    static SINGLE_PAGE: Router = server(SignInBuilder::single_page_app);
}

pub(crate) fn server(change: impl FnOnce(SignInBuilder) -> SignInBuilder) -> Router {
    let builder = SignIn::builder("http://localhost").store(MemoryStore::new());
    let builder = builder.document_hosts([""; 0]).scope("read", "Read");
    let builder = builder.user(async || "ada").login_page("/login");
    let builder = builder.on_refresh(async |user| user).without_rate_limit();
    block_on(async { change(builder).build().await.unwrap().router() })
}

pub(crate) fn post(path: &str, media: &str) -> Builder {
    Request::post(path).header("content-type", media)
}

/// Gives any `Location`, and the body. Input that is no HTTP request gives neither.
pub(crate) fn send(server: &Router, request: Builder, body: String) -> (Option<String>, String) {
    let Ok(request) = request.header("host", "localhost").body(Body::from(body)) else {
        return Default::default();
    };
    block_on(async {
        let Ok(reply) = server.clone().oneshot(request).await;
        assert!(!reply.status().is_server_error(), "{reply:?}");
        let location = reply.headers().get("location");
        let location = location.map(|it| it.to_str().unwrap().to_owned());
        let body = to_bytes(reply.into_body(), usize::MAX).await.unwrap();
        (location, String::from_utf8(body.into()).unwrap())
    })
}

/// A single-page app is sent on only to one of our pages.
fn check_visit(query: &str) {
    let server = &SINGLE_PAGE.with(Router::clone);
    let (_, reply) = send(server, post("/oauth/session", FORM), query.to_owned());
    if let Some(location) = reply.parse::<Value>().unwrap_or_default()["location"].as_str() {
        assert!(
            Url::parse(location)
                .unwrap()
                .as_str()
                .starts_with("http://localhost/oauth/")
        );
        let (_, page) = send(server, Request::get(location), String::new());
        assert!(!page.contains("<script"), "{page}");
    }
}

/// A registration, the rest of its client's query and token form, and an `Authorization` header.
pub fn sign_in(input: &[u8]) {
    let [registration, query, form, authorization] = lines(input);
    check_visit(&query);
    let server = &SERVER.with(Router::clone);
    let (_, client) = send(
        server,
        post("/oauth/register", "application/json"),
        registration,
    );
    let client: Value = client.parse().unwrap_or_default();
    let id = client["client_id"].as_str().unwrap_or_default();
    let id: String = byte_serialize(id.as_bytes()).collect();

    let authorize = Request::get(format!("/oauth/authorize?client_id={id}&{query}"));
    let (location, page) = send(server, authorize, String::new());
    assert!(!page.contains("<script"), "{page}");
    if let Some(location) = location {
        let place = |url: &str| {
            let url = Url::parse(url).unwrap();
            [url.scheme(), url.host_str().unwrap_or_default(), url.path()].map(str::to_owned)
        };
        let mut registered = client["redirect_uris"].as_array().unwrap().iter();
        assert!(registered.any(|uri| place(uri.as_str().unwrap()) == place(&location)));
    }

    for path in ["/oauth/token", "/oauth/revoke"] {
        let mut request = post(path, FORM);
        if !authorization.is_empty() {
            request = request.header("authorization", &authorization);
        }
        let (_, reply) = send(server, request, format!("client_id={id}&{form}"));
        assert!(!reply.contains(r#""access_token":"#), "nobody consented");
    }
}
