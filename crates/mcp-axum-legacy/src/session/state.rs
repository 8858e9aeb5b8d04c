//! The stored record of a session.

use std::collections::BTreeSet;
use std::sync::Arc;

use mcp_axum::store::record::Format;
use mcp_axum::{LogLevel, host};
use serde::{Deserialize, Serialize};

use crate::json::{self, Object};
use crate::{Revision, codec};

/// The capabilities by which a client can be asked something.
const QUESTIONS: [&str; 3] = ["elicitation", "sampling", "roots"];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct State {
    format: Format<1>,
    #[serde(with = "date")]
    pub(crate) revision: Revision,
    /// On 2024-11-05 the session starts with its stream, before `initialize` names the client.
    pub(crate) client: Option<Client>,
    pub(crate) log_level: LogLevel,
    pub(crate) uris: BTreeSet<String>,
    /// The one stream that gets the session's notifications.
    pub(crate) listener: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Client {
    pub(crate) capabilities: Object,
    pub(crate) info: Option<Object>,
}

impl State {
    pub(super) fn new(revision: Revision) -> Self {
        Self {
            format: Format,
            revision,
            client: None,
            log_level: LogLevel::Info,
            uris: BTreeSet::new(),
            listener: None,
        }
    }

    pub(super) fn can_be_asked(&self) -> bool {
        let declares = |client: &Client| QUESTIONS.iter().any(|name| client.capabilities.has(name));
        self.client.as_ref().is_some_and(declares)
    }

    pub(super) fn describe_client(&self, with_questions: bool) -> Arc<host::Client> {
        let Client {
            mut capabilities,
            info,
        } = self.client.clone().unwrap_or_default();
        capabilities.retain(|name| with_questions || !QUESTIONS.contains(&name));
        let (capabilities, info) = (json::text(&capabilities), info.as_ref().map(json::text));
        Arc::new(host::Client::new(
            codec::of(self.revision),
            capabilities,
            info,
            self.log_level,
        ))
    }
}

mod date {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::Revision;

    pub(super) fn serialize<S: Serializer>(revision: &Revision, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(revision.as_str())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Revision, D::Error> {
        let date = String::deserialize(from)?;
        Revision::parse(&date).ok_or_else(|| D::Error::custom(format!("unknown revision {date}")))
    }
}
