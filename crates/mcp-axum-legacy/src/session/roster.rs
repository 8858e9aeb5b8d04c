//! One owner's sessions and when each was last used.
//!
//! It only decides which session is evicted. A session that it lacks works all the same.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum::Error;
use mcp_axum::host::warn_repeated;
use mcp_axum::store::record::Format;
use mcp_axum::store::{Change, Row, Table};
use serde::{Deserialize, Serialize};

use super::Session;
use super::activity::{Moment, ago};
use crate::server::Server;

/// The record is written whole, so an owner with more sessions has only the first ones listed.
const LONGEST: usize = 512;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    format: Format<1>,
    last_used: BTreeMap<String, Moment>,
}

pub(super) struct Roster {
    server: Arc<Server>,
    pub(super) owner: String,
    found: Option<Row<Stored>>,
    used: Vec<(String, Moment)>,
    gone: Vec<String>,
}

fn rosters(server: &Server) -> Table<'_, Stored> {
    server.table("roster:")
}

impl Stored {
    /// Adds what this instance has seen, and drops the sessions that have expired.
    fn refresh(&mut self, server: &Server) {
        let expired = ago(server.session_lifetime());
        self.last_used.retain(|name, used| {
            *used = server.activity.last_use(name).unwrap_or(0).max(*used);
            *used > expired
        });
    }
}

impl Roster {
    pub(super) async fn open(server: &Arc<Server>, owner: &str) -> Result<Self, Error> {
        Ok(Self {
            server: server.clone(),
            owner: owner.to_owned(),
            found: rosters(server).get(owner).await?,
            used: Vec::new(),
            gone: Vec::new(),
        })
    }

    pub(super) fn note_use(&mut self, name: &str) {
        self.used.push((name.to_owned(), ago(Duration::ZERO)));
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.server.activity.forget(name);
        self.gone.push(name.to_owned());
    }

    /// Up to `most` names, from the one that has gone unused the longest.
    pub(super) fn by_age(&mut self, most: usize) -> Vec<String> {
        let Some(Row { value: stored, .. }) = &mut self.found else {
            return Vec::new();
        };
        stored.refresh(&self.server);
        let mut listed = Vec::from_iter(&stored.last_used);
        listed.sort_by_key(|(_, used)| **used);
        let names = listed.into_iter().map(|(name, _)| name);
        names.take(most).cloned().collect()
    }

    /// A failure only makes the order less exact, so it fails no request.
    pub(super) async fn save(self) {
        let change = |found: Option<Stored>| {
            let mut stored = found.unwrap_or_default();
            stored.refresh(&self.server);
            let listed = &mut stored.last_used;
            listed.retain(|name, _| !self.gone.contains(name));
            for (name, used) in &self.used {
                if listed.len() < LONGEST || listed.contains_key(name) {
                    listed.insert(name.clone(), *used);
                }
            }
            Ok(match listed.is_empty() {
                true => (Change::Delete, ()),
                false => (Change::Put(stored, self.server.session_lifetime()), ()),
            })
        };
        let saved = rosters(&self.server).update_from(&self.owner, self.found, change);
        if let Err(error) = saved.await {
            warn_repeated(
                "the order of a caller's sessions could not be saved",
                &error,
            );
        }
    }
}

impl Session {
    /// Edits the owner's roster, if there is a limit that needs one.
    pub(super) async fn edit_roster(&self, edit: fn(&mut Roster, &str)) {
        if !self.server.limits.counts_sessions() {
            return;
        }
        let owner = self.owner();
        let _lock = self.server.roster_locks.lock(&owner).await;
        if let Ok(mut roster) = Roster::open(&self.server, &owner).await {
            edit(&mut roster, self.name());
            roster.save().await;
        }
    }
}
