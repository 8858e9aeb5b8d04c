//! A server as one revision's client sees it.

use serde_json::{Value, json};

use crate::client::{
    Client, HANDSHAKE_REVISIONS, STATELESS_REVISION, Session, TWO_ENDPOINT_REVISION,
};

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
        seen.no_answer_reason().map_or(Ok(()), Err)?;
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
        let mut all = Vec::new();
        if self.capabilities[capability].is_object() {
            let (session, keep) = (self.session.as_ref(), |entry: &Value| {
                all.push(entry.clone())
            });
            self.client.list(session, method, member, keep).await?;
        }
        Ok(all)
    }

    pub(crate) async fn close(self) {
        if let Some(session) = self.session {
            self.client.end(session).await;
        }
    }
}
