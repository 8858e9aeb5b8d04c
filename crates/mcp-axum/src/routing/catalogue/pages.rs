//! The first page of a list, serialized once for each revision and view of it.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use mcp_axum_protocol::Revision;

use super::{Entry, VisibleEntries};
use crate::error::Error;

/// The views that are kept. Any further one is serialized for each request.
const MOST_VIEWS: usize = 32;

/// A revision, a bit for each rule that the caller passes, and what switches leave out.
type PageKey = (Revision, u64, u64);

pub(crate) struct FirstPages {
    /// One entry for each distinct set of scopes, unless there are too many or an entry has a
    /// predicate, which may answer differently each time.
    rules: Option<Vec<Arc<Entry>>>,
    pages: [OnceLock<(PageKey, Bytes)>; MOST_VIEWS],
}

impl FirstPages {
    pub(super) fn of(entries: &[Arc<Entry>]) -> Self {
        Self {
            rules: rules(entries),
            pages: Default::default(),
        }
    }

    pub(crate) fn get_or_make(
        &self,
        revision: Revision,
        view: VisibleEntries<'_, '_>,
        make: impl FnOnce() -> Result<Bytes, Error>,
    ) -> Result<Bytes, Error> {
        let Some(rules) = &self.rules else {
            return make();
        };
        let passed = rules
            .iter()
            .fold(0, |bits, rule| bits << 1 | u64::from(view.offers(rule)));
        let (board, switches) = (view.switches, view.switches.map(|board| board.table()));
        let view = (
            revision,
            passed,
            switches.as_ref().map_or(0, |table| table.view_of(view.who)),
        );
        if let Some((_, page)) = self
            .pages
            .iter()
            .map_while(OnceLock::get)
            .find(|(kept, _)| *kept == view)
        {
            return Ok(page.clone());
        }
        let page = make()?;
        let has_changed = board
            .zip(switches)
            .is_some_and(|(board, before)| !Arc::ptr_eq(&board.table(), &before));
        // Switches come and go, so their views leave room for the others.
        let room = if view.2 == 0 {
            MOST_VIEWS
        } else {
            MOST_VIEWS / 2
        };
        if let Some(free) = self.pages[..room]
            .iter()
            .find(|slot| slot.get().is_none() && !has_changed)
        {
            free.get_or_init(|| (view, page.clone()));
        }
        Ok(page)
    }
}

fn rules(entries: &[Arc<Entry>]) -> Option<Vec<Arc<Entry>>> {
    let mut rules: Vec<Arc<Entry>> = Vec::new();
    for entry in entries {
        let access = &entry.spec.access;
        let is_same = |rule: &Arc<Entry>| {
            rule.spec.access.scopes == access.scopes
                && rule.spec.access.alternatives == access.alternatives
                && rule.spec.access.public == access.public
                && rule.spec.access.writes == access.writes
                && rule.app_only == entry.app_only
        };
        if !rules.iter().any(is_same) {
            rules.push(entry.clone());
        }
        if !access.predicates.is_empty() || rules.len() > u64::BITS as usize {
            return None;
        }
    }
    Some(rules)
}
