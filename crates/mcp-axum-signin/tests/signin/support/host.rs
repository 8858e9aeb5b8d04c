//! Another site on loopback, which answers each path as it is told.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};

use super::{CALLBACK, Pairs};

type Answer = (StatusCode, HeaderMap, String);

#[derive(Clone)]
pub(crate) struct Host {
    pub(crate) origin: String,
    replies: Arc<Mutex<HashMap<String, Answer>>>,
    requests: Arc<Mutex<Vec<(String, HeaderMap, String)>>>,
}

/// A client's metadata, with these members added or replaced.
pub(crate) fn document(url: &str, members: Value) -> Value {
    let mut document =
        json!({"client_id": url, "client_name": "Notes", "redirect_uris": [CALLBACK]});
    document
        .as_object_mut()
        .unwrap()
        .extend(members.as_object().unwrap().clone());
    document
}

impl Host {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = Self {
            origin: format!("http://{}", listener.local_addr().unwrap()),
            replies: Arc::default(),
            requests: Arc::default(),
        };
        let Self {
            replies, requests, ..
        } = host.clone();
        let app = Router::new().fallback(move |uri: Uri, headers: HeaderMap, body: String| {
            requests
                .lock()
                .unwrap()
                .push((uri.path().to_owned(), headers, body));
            let reply = replies.lock().unwrap().get(uri.path()).cloned();
            std::future::ready(reply.ok_or(StatusCode::NOT_FOUND))
        });
        tokio::spawn(axum::serve(listener, app).into_future());
        host
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    pub(crate) fn reply(&self, path: &str, status: u16, headers: Pairs<'_>, body: impl ToString) {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let reply = (
            status.try_into().unwrap(),
            headers.collect(),
            body.to_string(),
        );
        self.replies.lock().unwrap().insert(path.to_owned(), reply);
    }

    /// Serves a client's document, and gives the client's id.
    pub(crate) fn publish(&self, path: &str, members: Value) -> String {
        self.reply(path, 200, &[], document(&self.url(path), members));
        self.url(path)
    }

    /// The headers and body of each request for `path`.
    pub(crate) fn requests(&self, path: &str) -> Vec<(HeaderMap, String)> {
        let all = self.requests.lock().unwrap().clone().into_iter();
        all.filter(|request| request.0 == path)
            .map(|(_, headers, body)| (headers, body))
            .collect()
    }
}
