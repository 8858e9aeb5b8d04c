//! The stored record of a session.

use std::collections::BTreeSet;

use mcp_axum::LogLevel;
use mcp_axum::internal::Format;
use serde::{Deserialize, Serialize};

use crate::Revision;
use crate::json::Object;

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
