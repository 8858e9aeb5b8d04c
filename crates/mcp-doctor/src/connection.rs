//! A server as one revision's client sees it.

use serde_json::{Value, json};

use crate::{
    client::{Client, HANDSHAKE_REVISIONS, STATELESS_REVISION, Session, TWO_ENDPOINT_REVISION},
    observe::Observation,
};

const MOST_PAGES: usize = 1000;
const MOST_BYTES: usize = 64 << 20;
const METHOD_NOT_FOUND: i64 = -32601;

pub(crate) struct Connection<'a> {
    client: &'a Client,
    pub(crate) session: Option<Session>,
    pub(crate) revision: &'static str,
    capabilities: Value,
}

/// Newest first. Some servers speak the oldest over Streamable HTTP.
pub(crate) fn revisions() -> impl Iterator<Item = &'static str> {
    let all = [STATELESS_REVISION].into_iter().chain(HANDSHAKE_REVISIONS);
    all.chain([TWO_ENDPOINT_REVISION])
}

/// Why a reply says nothing about what was asked: it never came, or the caller was turned away.
pub(crate) fn no_answer_reason(seen: &Observation) -> Option<String> {
    let advice = match seen.status() {
        Some(401) => "the server wants a valid token (set MCP_DOCTOR_TOKEN, or pass --token)",
        Some(403 | 429) => "the server turned the request away",
        None | Some(300..=399 | 502..=504) => "no answer (`mcp-doctor URL` finds why)",
        Some(_) => return None,
    };
    Some(format!("{advice}: {}", seen.describe()))
}

impl<'a> Connection<'a> {
    /// Connects under `wanted`, or else under the newest revision that the server speaks.
    pub(crate) async fn open(client: &'a Client, wanted: Option<&str>) -> Result<Self, String> {
        let mut first_refusal = None;
        for revision in revisions().filter(|it| wanted.is_none_or(|wanted| wanted == *it)) {
            match Self::attempt(client, revision).await? {
                Ok(connection) => return Ok(connection),
                Err(refusal) => _ = first_refusal.get_or_insert(refusal),
            }
        }
        let (wanted, refusal) = (wanted.unwrap_or("MCP"), first_refusal.unwrap_or_default());
        Err(format!(
            "the server does not speak {wanted} over Streamable HTTP: {refusal}"
        ))
    }

    /// The inner error is the server's refusal of this revision.
    pub(crate) async fn attempt(
        client: &'a Client,
        revision: &'static str,
    ) -> Result<Result<Self, String>, String> {
        let (seen, session) = match revision {
            STATELESS_REVISION => (client.discover().await, None),
            _ => client.initialize(revision).await,
        };
        no_answer_reason(&seen).map_or(Ok(()), Err)?;
        let Some(result) = seen.result() else {
            return Ok(Err(seen.describe()));
        };
        let offered = match &session {
            Some(session) => json!([session.revision]),
            None => result["supportedVersions"].clone(),
        };
        let connection = Self {
            client,
            session,
            revision,
            capabilities: result["capabilities"].clone(),
        };
        if !offered
            .as_array()
            .is_some_and(|all| all.contains(&revision.into()))
        {
            connection.close().await;
            return Ok(Err(format!("it offers {offered}")));
        }
        if let Some(session) = &connection.session {
            client
                .notify(session, "notifications/initialized", json!({}))
                .await;
        }
        Ok(Ok(connection))
    }

    /// The whole of a list, or an error: a part would look like entries that were removed.
    pub(crate) async fn list(&self, method: &str, member: &str) -> Result<Vec<Value>, String> {
        let capability = method.split('/').next().unwrap_or(method);
        let (mut all, mut bytes, mut params) = (Vec::new(), 0, json!({}));
        if !self.capabilities[capability].is_object() {
            return Ok(all);
        }
        for page in 0..MOST_PAGES {
            let seen = self.client.ask(self.session.as_ref(), method, params).await;
            // Many servers with resources have no method for templates.
            if page == 0 && seen.error_code() == Some(METHOD_NOT_FOUND) {
                return Ok(all);
            }
            let listed = seen
                .result()
                .and_then(|it| Some((it, it[member].as_array()?)));
            let (result, entries) = listed.ok_or_else(|| {
                no_answer_reason(&seen)
                    .unwrap_or_else(|| format!("`{method}` gave no list: {}", seen.describe()))
            })?;
            all.extend_from_slice(entries);
            bytes += result.to_string().len();
            match result["nextCursor"].as_str().filter(|it| !it.is_empty()) {
                None => return Ok(all),
                Some(_) if bytes > MOST_BYTES => break,
                Some(cursor) => params = json!({"cursor": cursor}),
            }
        }
        Err(format!(
            "`{method}` does not end within 1,000 pages and 64 MiB"
        ))
    }

    pub(crate) async fn close(self) {
        if let Some(session) = self.session {
            self.client.end(session).await;
        }
    }
}
