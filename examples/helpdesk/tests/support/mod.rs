//! A client that signs in through an app's router, as a person who has a cookie.

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use axum::http::header::{CONTENT_TYPE, COOKIE, HOST, LOCATION, ORIGIN};
use axum::response::Response;
use serde_json::{Value, json};
use tower::ServiceExt;

const FORM: &str = "application/x-www-form-urlencoded";
const REDIRECT: &str = "http://127.0.0.1/back";
/// The example of RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

pub(crate) struct Grant {
    app: Router,
    client: String,
    tokens: Value,
}

async fn send(app: &Router, request: axum::http::request::Builder, body: String) -> Response {
    let request = request.header(HOST, "localhost").body(Body::from(body));
    app.clone().oneshot(request.unwrap()).await.unwrap()
}

async fn text(response: Response) -> String {
    let bytes = to_bytes(response.into_body(), usize::MAX).await.unwrap();
    String::from_utf8(bytes.into()).unwrap()
}

async fn post(app: &Router, path: &str, media_type: &str, body: String) -> Value {
    let response = send(
        app,
        Request::post(path).header(CONTENT_TYPE, media_type),
        body,
    )
    .await;
    serde_json::from_str(&text(response).await).unwrap()
}

fn between<'a>(text: &'a str, start: &str, end: char) -> &'a str {
    let (_, rest) = text
        .split_once(start)
        .unwrap_or_else(|| panic!("no {start} in {text}"));
    rest.split(end).next().unwrap()
}

/// Approves the request at this link, and gives the page that was shown.
#[allow(dead_code, reason = "other tests share this file")]
pub(crate) async fn approve(app: &Router, cookie: &str, link: &str) -> String {
    let page = text(
        send(
            app,
            Request::get(link).header(COOKIE, cookie),
            String::new(),
        )
        .await,
    )
    .await;
    let form = format!(
        "ticket={}&decision=allow",
        between(&page, r#"name="ticket" value=""#, '"')
    );
    let answered = send(app, Request::post(link).header(COOKIE, cookie), form).await;
    assert_eq!(answered.status(), 200);
    page
}

impl Grant {
    /// Registers a client at `http://localhost`, and consents to what it asks for.
    pub(crate) async fn new(app: &Router, cookie: &str, scope: &str) -> Self {
        let metadata = json!({"redirect_uris": [REDIRECT], "token_endpoint_auth_method": "none"});
        let registered = post(
            app,
            "/oauth/register",
            "application/json",
            metadata.to_string(),
        )
        .await;
        let client = format!("client_id={}", registered["client_id"].as_str().unwrap());
        let query = format!(
            "response_type=code&{client}&redirect_uri={REDIRECT}&scope={scope}\
             &code_challenge={CHALLENGE}&code_challenge_method=S256"
        );
        let page = Request::get(format!("/oauth/authorize?{query}")).header(COOKIE, cookie);
        let page = text(send(app, page, String::new()).await).await;
        let ticket = between(&page, r#"name="ticket" value=""#, '"');
        let consent = Request::post("/oauth/consent")
            .header(COOKIE, cookie)
            .header(ORIGIN, "http://localhost")
            .header(CONTENT_TYPE, FORM);
        let back = send(app, consent, format!("ticket={ticket}&decision=allow")).await;
        let code = between(back.headers()[LOCATION].to_str().unwrap(), "code=", '&');
        let form = format!(
            "grant_type=authorization_code&code={code}&{client}&redirect_uri={REDIRECT}&code_verifier={VERIFIER}"
        );
        Self {
            tokens: post(app, "/oauth/token", FORM, form).await,
            app: app.clone(),
            client,
        }
    }

    pub(crate) fn token(&self) -> &str {
        self.tokens["access_token"].as_str().unwrap()
    }

    pub(crate) async fn can_refresh(&mut self) -> bool {
        let token = self.tokens["refresh_token"].as_str().unwrap();
        let form = format!(
            "grant_type=refresh_token&refresh_token={token}&{}",
            self.client
        );
        self.tokens = post(&self.app, "/oauth/token", FORM, form).await;
        self.tokens["access_token"].is_string()
    }
}
