//! What a user's apps did lately, from the activity log of the endpoint.

use std::cmp::Reverse;

use mcp_axum::Principal;
use mcp_axum::auth::Verifier;
use mcp_axum::host::warn_repeated;
use mcp_axum::operations::{Entry, Filter, Kind, Operations};

use crate::SignInVerifier;

const SHOWN: usize = 10;
/// The most queries for one page. A user can have a hundred grants.
const MOST_QUERIES: usize = 30;

pub(crate) struct RecentCalls {
    log: Option<Operations>,
    user: Principal,
    queries: usize,
}

impl RecentCalls {
    pub(crate) fn new(verifier: &SignInVerifier, user: Principal) -> Self {
        let operations = verifier.endpoints().and_then(Operations::of);
        Self {
            log: operations.filter(Operations::has_activity),
            user,
            queries: 0,
        }
    }

    /// The latest calls of an app that has had these client ids, or `None` if they are not known.
    pub(crate) async fn of(&mut self, clients: &[String]) -> Option<Vec<Entry>> {
        let (log, mut calls) = (self.log.as_ref()?, Vec::new());
        for client in clients {
            self.queries += 1;
            if self.queries > MOST_QUERIES {
                return None;
            }
            let filter = Filter::default().principal(&self.user).client(client);
            // The user must still be able to disconnect the app.
            let page = log.activity(&filter.limit(3 * SHOWN)).await;
            let page =
                page.inspect_err(|error| warn_repeated("an app's calls cannot be read", error));
            calls.extend(page.ok()?.entries);
        }
        calls.retain(|call| call.tool.is_some() && call.kind != Kind::TaskWrite);
        calls.sort_by_key(|call| Reverse(call.at));
        calls.truncate(SHOWN);
        Some(calls)
    }
}
