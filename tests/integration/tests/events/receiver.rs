//! A webhook receiver on loopback.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use aws_lc_rs::hmac;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_axum::testing::{TestClient, TestReply};
use tokio::net::TcpListener;

use crate::support::*;

/// The status of a receiver that never answers.
pub(crate) const HANG: u16 = 0;

pub(crate) fn secret(byte: u8) -> String {
    format!("whsec_{}", STANDARD.encode([byte; 32]))
}

#[derive(Clone, Debug)]
pub(crate) struct Post {
    pub(crate) path: String,
    headers: HeaderMap,
    pub(crate) text: String,
    pub(crate) body: Value,
    pub(crate) status: u16,
    pub(crate) at: SystemTime,
}

impl Post {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub(crate) fn kind(&self) -> &str {
        self.body["type"].as_str().unwrap_or("event")
    }

    pub(crate) fn n(&self) -> u64 {
        self.body["data"]["n"].as_u64().unwrap()
    }

    pub(crate) fn is_signed_by(&self, byte: u8) -> bool {
        let (id, time) = (self.header("webhook-id"), self.header("webhook-timestamp"));
        let key = hmac::Key::new(hmac::HMAC_SHA256, &[byte; 32]);
        let tag = hmac::sign(&key, format!("{id}.{time}.{}", self.text).as_bytes());
        let mut signatures = self.header("webhook-signature").split(' ');
        signatures.any(|it| it == format!("v1,{}", STANDARD.encode(tag)))
    }
}

type Rule = Box<dyn Fn(&Value) -> u16 + Send>;

#[derive(Clone)]
pub(crate) struct Receiver {
    pub(crate) url: String,
    posts: Arc<Mutex<Vec<Post>>>,
    rule: Arc<Mutex<Rule>>,
    /// Headers for every reply.
    pub(crate) headers: Arc<Mutex<HeaderMap>>,
}

impl Receiver {
    /// It echoes challenges, except at `/deaf` and `/moved`, and accepts everything else.
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            posts: Arc::default(),
            headers: Arc::default(),
            rule: Arc::new(Mutex::new(Box::new(|_| 200))),
        };
        let this = receiver.clone();
        let handler = move |uri: http::Uri, headers: HeaderMap, text: String| async move {
            let body: Value = serde_json::from_str(&text).unwrap_or_default();
            let (status, echo) = match (uri.path(), body["challenge"].clone()) {
                ("/deaf", _) => (200, "what the endpoint said".into()),
                ("/moved", echo) => (307, echo),
                (_, Value::Null) => (
                    this.rule.lock().unwrap()(&body),
                    "what the endpoint said".into(),
                ),
                (_, echo) => (200, echo),
            };
            let path = uri.path().to_owned();
            this.posts.lock().unwrap().push(Post {
                path,
                headers,
                text,
                body,
                status,
                at: SystemTime::now(),
            });
            if status == HANG {
                std::future::pending::<()>().await;
            }
            let status = StatusCode::from_u16(status).unwrap();
            (
                status,
                this.headers.lock().unwrap().clone(),
                [("location", "/elsewhere")],
                Json(json!({"challenge": echo})),
            )
                .into_response()
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        receiver
    }

    pub(crate) fn answer(&self, rule: impl Fn(&Value) -> u16 + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    pub(crate) fn seen(&self, kind: &str) -> Vec<Post> {
        let posts = self.posts.lock().unwrap();
        posts
            .iter()
            .filter(|it| it.kind() == kind)
            .cloned()
            .collect()
    }

    pub(crate) async fn wait(&self, kind: &str, count: usize) -> Vec<Post> {
        until(async || self.seen(kind).len() >= count).await;
        self.seen(kind)
    }

    /// Waits for this many accepted events, and gives their numbers in order.
    pub(crate) async fn accepted(&self, count: usize) -> Vec<u64> {
        let accepted = || {
            let events = self.seen("event").into_iter();
            Vec::from_iter(events.filter(|it| it.status == 200).map(|it| it.n()))
        };
        until(async || accepted().len() >= count).await;
        let mut numbers = accepted();
        numbers.sort_unstable();
        numbers
    }

    /// Fills in whatever of a subscription's `params` is missing.
    pub(crate) fn params(&self, mut params: Value) -> Value {
        let usual = [
            ("mode", "webhook".to_owned()),
            ("url", self.url.clone()),
            ("secret", secret(1)),
        ];
        for (name, value) in usual {
            if params["delivery"].get(name).is_none() {
                params["delivery"][name] = value.into();
            }
        }
        named(params)
    }

    pub(crate) async fn try_subscribe(&self, client: &TestClient, params: Value) -> TestReply {
        client
            .request("events/subscribe", self.params(params))
            .await
    }

    pub(crate) async fn subscribe(&self, client: &TestClient, params: Value) -> Value {
        self.try_subscribe(client, params).await.result().clone()
    }

    pub(crate) async fn unsubscribe(&self, client: &TestClient, mut params: Value) -> TestReply {
        params["delivery"] = json!({"url": self.url});
        client.request("events/unsubscribe", named(params)).await
    }
}
