//! Opens the stream to be watched, in the way of each revision.

use serde_json::{Value, json};

use super::tools;
use crate::{
    client::{Client, STATELESS_REVISION, Session},
    observe::{Observation, observe},
    options::Options,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum StreamKind {
    /// A tool call, which ends with its response.
    Call,
    /// A stream that must begin with an event.
    Subscription,
    /// The GET stream of the 2025 revisions, which may stay silent.
    Standalone,
}

pub(super) struct Probe<'a> {
    pub(super) options: &'a Options,
    pub(super) revision: String,
    /// The revision is 2024-11-05 on its own transport, with no handshake before the GET.
    pub(super) two_endpoints: bool,
}

impl Probe<'_> {
    pub(super) fn kind(&self) -> StreamKind {
        if self.options.tool.is_some() {
            StreamKind::Call
        } else if self.has_sessions() {
            StreamKind::Standalone
        } else {
            StreamKind::Subscription
        }
    }

    pub(super) fn has_sessions(&self) -> bool {
        self.revision != STATELESS_REVISION && !self.two_endpoints
    }

    pub(super) async fn watch(&self, client: &Client) -> Observation {
        if self.two_endpoints {
            return observe(client.listen(None), self.options.watch()).await;
        }
        if !self.has_sessions() {
            return self.watch_stateless(client).await;
        }
        let (handshake, session) = client.initialize(&self.revision).await;
        let Some(session) = session else {
            return handshake;
        };
        client
            .notify(&session, "notifications/initialized", json!({}))
            .await;
        let seen = self.watch_in_session(client, &session).await;
        client.end(session).await;
        seen
    }

    async fn watch_stateless(&self, client: &Client) -> Observation {
        if let Some(tool) = &self.options.tool {
            let schema = tools::input_schema(client, tool).await;
            return client
                .call(None, self.call(tool), &schema, self.options.watch())
                .await;
        }
        let mut filter = json!({
            "toolsListChanged": true,
            "promptsListChanged": true,
            "resourcesListChanged": true,
        });
        if !self.options.resources.is_empty() {
            filter["resourceSubscriptions"] = json!(self.options.resources);
        }
        let request = client.stateless("subscriptions/listen", json!({"notifications": filter}));
        observe(request, self.options.watch()).await
    }

    async fn watch_in_session(&self, client: &Client, session: &Session) -> Observation {
        let Some(tool) = &self.options.tool else {
            for uri in &self.options.resources {
                let params = json!({"uri": uri});
                let seen = client
                    .ask(Some(session), "resources/subscribe", params)
                    .await;
                if seen.result().is_none() {
                    return seen;
                }
            }
            return observe(client.listen(Some(session)), self.options.watch()).await;
        };
        client
            .call(
                Some(session),
                self.call(tool),
                &Value::Null,
                self.options.watch(),
            )
            .await
    }

    fn call(&self, tool: &str) -> Value {
        let arguments = self.options.arguments.clone().unwrap_or_default();
        json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": "mcp-doctor"}})
    }
}
