//! What a user's apps did lately, from the activity log of the endpoint.

use std::cmp::Reverse;
use std::time::Duration;

use mcp_axum::Principal;
use mcp_axum::auth::Verifier;
use mcp_axum::host::warn_repeated;
use mcp_axum::operations::{EntryKind, LogEntry, LogFilter, Operations};
use tokio::time::{Instant, timeout_at};

use crate::SignInVerifier;

const SHOWN: usize = 10;
/// For all of one page's queries. The user must be able to disconnect an app, whatever becomes of the log.
const PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct RecentCalls {
    log: Option<Operations>,
    user: Principal,
    deadline: Instant,
}

impl RecentCalls {
    pub(crate) fn new(verifier: &SignInVerifier, user: Principal) -> Self {
        let operations = verifier.endpoints().and_then(Operations::of);
        Self {
            log: operations.filter(Operations::has_activity),
            user,
            deadline: Instant::now() + PATIENCE,
        }
    }

    /// The latest calls of an app that has had these client ids, or `None` if they are not known.
    pub(crate) async fn of(&self, clients: &[String]) -> Option<Vec<LogEntry>> {
        let (log, mut calls) = (self.log.as_ref()?, Vec::new());
        for client in clients {
            let filter = LogFilter::default().principal(&self.user).client(client);
            let page = timeout_at(self.deadline, log.activity(&filter.limit(3 * SHOWN)))
                .await
                .ok()?;
            let page =
                page.inspect_err(|error| warn_repeated("an app's calls cannot be read", error));
            calls.extend(page.ok()?.entries);
        }
        calls.retain(|call| call.tool.is_some() && call.kind != EntryKind::TaskWrite);
        calls.sort_by_key(|call| Reverse(call.at));
        calls.truncate(SHOWN);
        Some(calls)
    }
}
