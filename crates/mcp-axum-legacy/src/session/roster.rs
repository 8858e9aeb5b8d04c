//! One owner's sessions and when each was last used.
//!
//! It only decides which session gives way. A session that it lacks works all the same.

use std::collections::BTreeMap;
use std::time::Duration;

use mcp_axum::Error;
use mcp_axum::store::Write;
use mcp_axum::store::record::{Format, decode, owner_of};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, MutexGuard};

use super::Session;
use super::activity::{Moment, ago};
use crate::json;

/// The record is written whole, so an owner with more sessions has only the first ones listed.
const LONGEST: u64 = 512;

/// An instance's requests take turns at a roster, or most of their writes would lose a race.
pub(crate) struct Turns([Mutex<()>; 64]);

impl Turns {
    pub(crate) fn new() -> Self {
        Self(std::array::from_fn(|_| Mutex::new(())))
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    format: Format<1>,
    last_used: BTreeMap<String, Moment>,
}

pub(super) struct Roster<'a> {
    session: &'a Session,
    _turn: MutexGuard<'a, ()>,
    stored: Stored,
    version: Option<i64>,
    /// To be made again if another instance writes first. `None` removes a name.
    changes: Vec<(String, Option<Moment>)>,
}

impl<'a> Roster<'a> {
    /// That of the owner of `session`.
    pub(super) async fn open(session: &'a Session) -> Result<Self, Error> {
        let turns = &session.server.rosters.0;
        let stripe = owner_of(session.who()).first().copied().unwrap_or_default();
        let mut roster = Self {
            session,
            _turn: turns[usize::from(stripe) % turns.len()].lock().await,
            stored: Stored::default(),
            version: None,
            changes: Vec::new(),
        };
        roster.read().await?;
        Ok(roster)
    }

    fn key(&self) -> String {
        format!("roster:{}", hex::encode(owner_of(self.session.who())))
    }

    async fn read(&mut self) -> Result<(), Error> {
        let server = &self.session.server;
        let record = server.store().get(&self.key()).await?;
        self.version = record.as_ref().map(|record| record.version);
        self.stored = record.as_ref().map(decode).transpose()?.unwrap_or_default();
        let expired = ago(server.session_lifetime());
        self.stored.last_used.retain(|name, used| {
            *used = server.activity.last_use(name).unwrap_or(0).max(*used);
            *used > expired
        });
        for (name, used) in std::mem::take(&mut self.changes) {
            self.set(&name, used);
        }
        Ok(())
    }

    fn set(&mut self, name: &str, used: Option<Moment>) {
        let is_full = self.len() >= LONGEST;
        let listed = &mut self.stored.last_used;
        let was_listed = listed.remove(name).is_some();
        match used {
            Some(used) if was_listed || !is_full => drop(listed.insert(name.to_owned(), used)),
            None if was_listed => {}
            _ => return,
        }
        self.changes.push((name.to_owned(), used));
    }

    pub(super) fn note_use(&mut self, name: &str) {
        self.set(name, Some(ago(Duration::ZERO)));
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.session.server.activity.forget(name);
        self.set(name, None);
    }

    fn len(&self) -> u64 {
        self.stored.last_used.len() as u64
    }

    /// The names, from the one that has gone unused the longest.
    pub(super) fn by_age(&self) -> Vec<String> {
        let mut listed: Vec<_> = self.stored.last_used.iter().collect();
        listed.sort_by_key(|(_, used)| **used);
        listed.into_iter().map(|(name, _)| name.clone()).collect()
    }

    /// A failure only makes the order less exact, so it fails no request.
    pub(super) async fn save(mut self) {
        if let Err(error) = self.write().await {
            mcp_axum::host::warn_repeated(
                "the order of a caller's sessions could not be saved",
                &error,
            );
        }
    }

    async fn write(&mut self) -> Result<(), Error> {
        let server = &self.session.server;
        while !self.changes.is_empty() {
            let write = match self.version {
                Some(version) if self.len() == 0 => Write::delete(self.key(), version),
                expected => {
                    let value = json::text(&self.stored).into();
                    Write::put(self.key(), expected, value, server.session_lifetime())
                }
            };
            if server.store().write(&write).await? {
                break;
            }
            self.read().await?;
        }
        Ok(())
    }
}

impl Session {
    /// Edits the owner's roster, if there is a limit that needs one.
    pub(super) async fn edit_roster(&self, edit: fn(&mut Roster<'_>, &str)) {
        if self.server.limits.counts_sessions()
            && let Ok(mut roster) = Roster::open(self).await
        {
            edit(&mut roster, self.name());
            roster.save().await;
        }
    }
}
