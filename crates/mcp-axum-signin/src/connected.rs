//! A user's grants, as the user thinks of them: one entry for each client.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Serialize;

use crate::scopes::Scopes;
use crate::state::Grant;
use crate::{Scope, clock};

/// A client that a user has connected, on however many devices. Escape its texts on a page.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ConnectedApp {
    /// What [`SignIn::disconnect`](crate::SignIn::disconnect) takes. It is short and safe in a URL.
    pub id: String,
    /// Its OAuth client id, as `Principal::client` gives it. If it has registered again and again,
    /// this is the latest.
    pub client_id: String,
    /// What it calls itself.
    pub name: String,
    /// The host that serves its metadata document, if it has one.
    pub publisher: Option<String>,
    /// Where its last approval went: a host, or a scheme such as `cursor://`. It is empty if no
    /// browser took part.
    pub destination: String,
    /// What the user has allowed it.
    pub scopes: Vec<Scope>,
    /// Whether each of its grants is only for reading.
    pub read_only: bool,
    /// When the oldest of its live grants began.
    pub connected_at: SystemTime,
    /// When it was last used, to the minute.
    pub used_at: SystemTime,
}

/// `grants` is in the order in which they began. The app that was used last comes first.
pub(crate) fn apps(grants: Vec<(String, Grant)>, scopes: &Scopes) -> Vec<ConnectedApp> {
    let mut merged = BTreeMap::<String, Grant>::new();
    for (_, mut grant) in grants {
        if let Some(older) = merged.remove(&grant.app_id()) {
            grant.made_at = grant.made_at.min(older.made_at);
            grant.used_at = grant.used_at.max(older.active_at());
            grant
                .access
                .set_read_only(grant.access.is_read_only() && older.access.is_read_only());
            grant.access.granted.extend(older.access.granted);
        }
        merged.insert(grant.app_id(), grant);
    }
    let app = |(id, grant): (String, Grant)| ConnectedApp {
        id,
        used_at: clock::system_time(grant.active_at()),
        client_id: grant.client.id,
        name: grant.client.name,
        publisher: grant.client.publisher,
        read_only: grant.access.is_read_only(),
        destination: grant.destination,
        scopes: scopes.describe(&grant.access.granted),
        connected_at: clock::system_time(grant.made_at),
    };
    let mut apps: Vec<_> = merged.into_iter().map(app).collect();
    apps.sort_by_key(|app| Reverse(app.used_at));
    apps
}
