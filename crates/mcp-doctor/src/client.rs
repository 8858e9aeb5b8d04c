//! Builds the requests of each revision.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use mcp_axum_protocol::{code, header, meta};
use reqwest::{
    Certificate, Method, RequestBuilder, Url,
    header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, HeaderMap, HeaderValue},
    redirect::Policy,
};
use serde_json::{Value, json};

use crate::{
    mirrored_headers,
    observe::{Observation, observe},
    request_options::{CredentialOptions, TransportOptions},
};

pub(crate) const STATELESS_REVISION: &str = "2026-07-28";
pub(crate) const HANDSHAKE_REVISIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];
pub(crate) const TWO_ENDPOINT_REVISION: &str = "2024-11-05";

const MAX_PAGES: usize = 1000;
const MAX_LIST_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    headers: HeaderMap,
    pub(crate) url: Url,
    pub(crate) bearer: Option<HeaderValue>,
    pub(crate) gzip: bool,
    pub(crate) timeout: Duration,
}

/// What a 2025 handshake agreed.
pub(crate) struct Session {
    pub(crate) revision: String,
    pub(crate) id: Option<HeaderValue>,
}

impl Client {
    pub(crate) fn new(
        url: &Url,
        credentials: &CredentialOptions,
        transport: &TransportOptions,
    ) -> Result<Self, String> {
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("mcp-doctor/", env!("CARGO_PKG_VERSION")))
            // A redirect is a finding, and credentials go only where the user sent them.
            .redirect(Policy::none())
            // A tool is called once at most.
            .retry(reqwest::retry::never())
            .pool_max_idle_per_host(0)
            .no_gzip();
        if let Some(path) = &transport.cacert {
            let pem = std::fs::read(path).map_err(|error| format!("--cacert: {error}"))?;
            match Certificate::from_pem_bundle(&pem) {
                Ok(roots) if !roots.is_empty() => http = http.tls_certs_merge(roots),
                _ => return Err("--cacert: the file holds no PEM certificate".to_owned()),
            }
        }
        let bearer = credentials
            .token()
            .map(|token| format!("Bearer {token}").try_into());
        Ok(Self {
            http: http
                .build()
                .map_err(|error| format!("cannot set up TLS: {error:?}"))?,
            headers: credentials.headers()?,
            url: url.clone(),
            bearer: bearer
                .transpose()
                .map_err(|_| "the token holds a character that a header cannot")?,
            gzip: !transport.no_compression,
            timeout: transport.timeout,
        })
    }

    pub(crate) fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut client = self.clone();
        change(&mut client);
        client
    }

    /// Fetches a public document, with no credentials: the server chose this URL.
    pub(crate) async fn fetch(&self, url: Url) -> Observation {
        let request = self.http.get(url).header(ACCEPT, "application/json");
        observe(request, self.timeout).await
    }

    fn request(&self, method: Method, session: Option<&Session>) -> RequestBuilder {
        let accept = match method {
            Method::GET => "text/event-stream",
            _ => "application/json, text/event-stream",
        };
        let mut request = (self.http.request(method, self.url.clone()))
            .header(ACCEPT, accept)
            .header(ACCEPT_ENCODING, if self.gzip { "gzip" } else { "identity" });
        if let Some(session) = session {
            request = request.header(header::PROTOCOL_VERSION, &session.revision);
            if let Some(id) = &session.id {
                request = request.header("mcp-session-id", id);
            }
        }
        let mut headers = self.headers.clone();
        headers.extend(self.bearer.clone().map(|bearer| (AUTHORIZATION, bearer)));
        request.headers(headers)
    }

    pub(crate) fn stateless(&self, method: &str, mut params: Value) -> RequestBuilder {
        params["_meta"][meta::PROTOCOL_VERSION] = STATELESS_REVISION.into();
        params["_meta"][meta::CLIENT_INFO] = client_info();
        params["_meta"][meta::CLIENT_CAPABILITIES] = json!({});
        self.request(Method::POST, None)
            .header(header::PROTOCOL_VERSION, STATELESS_REVISION)
            .header(header::METHOD, method)
            .json(&message(next_id(), method, params))
    }

    pub(crate) async fn discover(&self) -> Observation {
        observe(self.stateless("server/discover", json!({})), self.timeout).await
    }

    pub(crate) async fn initialize(&self, revision: &str) -> (Observation, Option<Session>) {
        let params =
            json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": client_info()});
        let body = message(next_id(), "initialize", params);
        let seen = observe(self.request(Method::POST, None).json(&body), self.timeout).await;
        let session = seen.result().and_then(|result| {
            Some(Session {
                revision: result["protocolVersion"].as_str()?.to_owned(),
                id: seen.head.as_ref()?.headers.get("mcp-session-id").cloned(),
            })
        });
        (seen, session)
    }

    fn post(&self, session: &Session, body: &Value) -> RequestBuilder {
        self.request(Method::POST, Some(session)).json(body)
    }

    /// A request in a session, or else a stateless one.
    pub(crate) async fn ask(
        &self,
        session: Option<&Session>,
        method: &str,
        params: Value,
    ) -> Observation {
        let request = match session {
            Some(session) => self.post(session, &message(next_id(), method, params)),
            None => self.stateless(method, params),
        };
        observe(request, self.timeout).await
    }

    /// Gives `each` the entries under `member` of every page of a list.
    pub(crate) async fn list(
        &self,
        session: Option<&Session>,
        method: &str,
        member: &str,
        mut each: impl FnMut(&Value),
    ) -> Result<(), String> {
        let (mut bytes, mut params) = (0, json!({}));
        for page in 0..MAX_PAGES {
            let seen = self.ask(session, method, params).await;
            // Many servers with resources have no method for templates.
            if page == 0 && seen.error_code() == Some(code::METHOD_NOT_FOUND) {
                return Ok(());
            }
            let listed = seen
                .result()
                .and_then(|it| Some((it, it[member].as_array()?)));
            let (result, entries) = listed.ok_or_else(|| {
                seen.no_answer_reason()
                    .unwrap_or_else(|| format!("`{method}` gave no list: {}", seen.describe()))
            })?;
            entries.iter().for_each(&mut each);
            bytes += result.to_string().len();
            match result["nextCursor"].as_str().filter(|it| !it.is_empty()) {
                None => return Ok(()),
                Some(_) if bytes > MAX_LIST_BYTES => break,
                Some(cursor) => params = json!({"cursor": cursor}),
            }
        }
        Err(format!(
            "`{method}` does not end within 1,000 pages and 64 MiB"
        ))
    }

    /// Calls a tool once. `schema` is its input schema, which names the headers to mirror.
    pub(crate) async fn call(
        &self,
        session: Option<&Session>,
        params: Value,
        schema: &Value,
        limit: Duration,
    ) -> Observation {
        let Some(session) = session else {
            let name = params["name"].as_str().unwrap_or_default();
            let mirrored = mirrored_headers::tool_headers(name, schema, &params["arguments"]);
            return observe(
                self.stateless("tools/call", params).headers(mirrored),
                limit,
            )
            .await;
        };
        let id = next_id();
        let seen = observe(
            self.post(session, &message(id, "tools/call", params)),
            limit,
        )
        .await;
        if seen.response.is_none() {
            // In these revisions, hanging up does not stop the tool.
            self.notify(session, "notifications/cancelled", json!({"requestId": id}))
                .await;
        }
        seen
    }

    pub(crate) async fn notify(&self, session: &Session, method: &str, params: Value) {
        let body = json!({"jsonrpc": "2.0", "method": method, "params": params});
        observe(self.post(session, &body), self.timeout).await;
    }

    /// The stream that older revisions open with GET.
    pub(crate) fn listen(&self, session: Option<&Session>) -> RequestBuilder {
        self.request(Method::GET, session)
    }

    pub(crate) async fn end(&self, session: Session) {
        if session.id.is_some() {
            observe(self.request(Method::DELETE, Some(&session)), self.timeout).await;
        }
    }
}

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn message(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn client_info() -> Value {
    json!({"name": "mcp-doctor", "version": env!("CARGO_PKG_VERSION")})
}

/// A URL without the parts that may hold credentials.
pub(crate) fn without_credentials(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
