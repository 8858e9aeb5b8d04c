//! Calls that a person approves on the app's own page.
//!
//! A tool that [`needs_approval`](crate::Tool::needs_approval) does nothing at its first call, and
//! gives a link. Once the person has answered there, the agent repeats the call. An approval covers
//! one call of that principal and client, with the same tool and arguments.
//!
//! `mcp-axum-pages` has the page, and `mcp-axum-signin` serves it behind its login. [`Approvals`] is
//! what that page uses, and what one of your own would.
//!
//! The link comes by URL elicitation where the client has that, and its repeated call then waits
//! 45 s for the answer. Otherwise it is in a tool error, with `_meta["mcp-axum/approval"]`. A call
//! whose preview fails asks nobody.
//!
//! An approval survives restarts. It is used up in the write's own transaction, or for a task as that
//! starts. A request holds at most 256 KiB, and its arguments and preview are stored unsealed.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::auth::Principal;
use crate::error::Error;
use crate::runtime::Runtime;
use crate::state::approval::{self as records, ApprovalRecord, PREFIX};
pub use crate::state::approval::{Decision, RequestedCall};
use crate::store::Change;
use crate::util::{clock, digest};

/// The page on which people answer. Give it to [`McpBuilder::approvals`](crate::McpBuilder::approvals).
pub trait Page: Send + Sync + 'static {
    /// Its absolute URL. A request's link is this, a slash and the request's id.
    fn url(&self) -> &str;

    /// Is given the endpoint's requests, when that is built.
    fn attach(&self, approvals: Approvals);
}

/// An endpoint's requests for approval. It checks nobody's right to see or answer one.
#[derive(Clone)]
pub struct Approvals {
    pub(crate) runtime: Arc<Runtime>,
}

/// A call, or a plan, that a person is asked to approve.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// The end of its link. It is no secret.
    pub id: String,
    /// Who made the call: the issuer, subject, tenant and client.
    pub caller: Principal,
    /// What the client calls itself. Nothing has verified it.
    pub client_name: Option<String>,
    /// The call, or the steps of the plan.
    pub calls: Vec<RequestedCall>,
    /// Where the call was sent, if that bears on what it does, as with `/{workspace}/mcp`.
    pub endpoint: Option<String>,
    /// The result that a preview gave when the request was made, as text.
    pub preview: Option<String>,
    /// Where it stands.
    pub decision: Decision,
    /// When it is forgotten.
    pub expires_at: SystemTime,
    /// What an answer must bring. Show it only to an approver, in the form.
    pub secret: String,
}

/// Whose requests to list.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Of<'a> {
    /// This principal's.
    Principal(&'a Principal),
    /// Those of all whose tenant has the same name as this principal's.
    TenantOf(&'a Principal),
}

impl Approvals {
    /// The audience of the endpoint's tokens, which must not open the page.
    pub fn resource(&self) -> Option<&str> {
        self.runtime.settings.resource.as_deref()
    }

    /// The request with this id, unless it has been used or has expired.
    pub async fn get(&self, id: &str) -> Result<Option<Request>, Error> {
        if id.len() != 64 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let found = records::table(&self.runtime).get(id).await?;
        Ok(found.map(|row| request(id, row.value)))
    }

    /// The first `limit` ids that sort after `after`, whatever their requests' decisions.
    pub async fn ids(&self, of: Of<'_>, after: &str, limit: usize) -> Result<Vec<String>, Error> {
        let prefix = match of {
            Of::Principal(who) => records::of_principal(who),
            Of::TenantOf(who) => records::of_tenant(who),
        };
        let after: String = after
            .chars()
            .filter(char::is_ascii_hexdigit)
            .take(64)
            .collect();
        let (prefix, after) = ([PREFIX, &prefix].concat(), [PREFIX, &after].concat());
        let keys = self.runtime.store.keys(&prefix, &after, limit).await?;
        Ok(keys
            .into_iter()
            .map(|mut key| key.split_off(PREFIX.len()))
            .collect())
    }

    /// Records `approver`'s answer, if the request still waits and has this `secret`. It gives the
    /// request as it then stands, or `None` if there is none with that secret.
    pub async fn answer(
        &self,
        id: &str,
        secret: &str,
        approves: bool,
        approver: &Principal,
    ) -> Result<Option<Request>, Error> {
        // Digests are compared, so that the time tells nothing of the secret.
        let is_its = |it: &ApprovalRecord| {
            digest::of(&[it.secret.as_bytes()]) == digest::of(&[secret.as_bytes()])
        };
        let lifetime = clock::bounded(self.runtime.settings.limits.approval_time);
        let change = |found: Option<ApprovalRecord>| {
            Ok(match found.filter(is_its) {
                Some(mut record) if record.decision == Decision::Waiting => {
                    record.decision = if approves {
                        Decision::Approved
                    } else {
                        Decision::Declined
                    };
                    record.expires_ms = clock::ms_from_now(lifetime);
                    (Change::Put(record.clone(), lifetime), (Some(record), true))
                }
                other => (Change::Keep, (other, false)),
            })
        };
        let (record, is_new) = records::table(&self.runtime).update(id, change).await?;
        let answered = record.map(|record| request(id, record));
        if let Some(Request { caller, calls, .. }) = answered.as_ref().filter(|_| is_new) {
            tracing::info!(
                target: "mcp_axum::audit",
                issuer = caller.issuer(),
                subject = caller.subject(),
                machine = caller.is_machine().then_some(true),
                client = caller.client(),
                tenant = caller.tenant(),
                name = calls.first().map(|call| call.tool.as_str()),
                approver = approver.subject(),
                outcome = if approves { "approved" } else { "declined" },
                "approval"
            );
        }
        Ok(answered)
    }
}

fn request(id: &str, record: ApprovalRecord) -> Request {
    Request {
        id: id.to_owned(),
        caller: record.caller.restore(),
        client_name: record.client_name,
        calls: record.calls,
        endpoint: record.endpoint,
        preview: record.preview,
        decision: record.decision,
        expires_at: SystemTime::UNIX_EPOCH + Duration::from_millis(record.expires_ms),
        secret: record.secret,
    }
}

impl fmt::Debug for Approvals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Approvals").finish_non_exhaustive()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Request")
            .field("id", &self.id)
            .field("decision", &self.decision))
        .finish_non_exhaustive()
    }
}
