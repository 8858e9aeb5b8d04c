//! The record of a call that waits for a person's approval, and of the answer.

use std::time::Duration;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::auth::{Principal, StoredPrincipal};
use crate::error::{Error, Retry};
use crate::runtime::Runtime;
use crate::store::{Change, Format, Row, Table};
use crate::util::digest::{self, Digest};
use crate::util::{clock, hex};

pub(crate) const PREFIX: &str = "approval:";
/// The most bytes of a record. A person could not read more.
const LARGEST: usize = 256 << 10;

/// One call that a person is asked to approve. A plan has several.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RequestedCall {
    /// The tool's name.
    pub tool: String,
    /// Its title, if it has one.
    pub title: Option<String>,
    /// The arguments, as the handler will get them. In a plan they can refer to earlier results.
    pub arguments: Value,
}

/// Where a request for approval stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Nobody has answered.
    Waiting,
    /// The call runs when the agent repeats it.
    Approved,
    /// The agent is refused until the request expires.
    Declined,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ApprovalRecord {
    pub(crate) format: Format<1>,
    pub(crate) caller: StoredPrincipal,
    pub(crate) client_name: Option<String>,
    pub(crate) calls: Vec<RequestedCall>,
    pub(crate) endpoint: Option<String>,
    pub(crate) preview: Option<String>,
    /// An answer must bring it, and only an approver's page shows it.
    pub(crate) secret: String,
    pub(crate) decision: Decision,
    pub(crate) expires_ms: u64,
}

impl ApprovalRecord {
    pub(crate) fn time_left(&self) -> Duration {
        Duration::from_millis(self.expires_ms.saturating_sub(clock::now_ms()))
    }
}

pub(crate) fn table(runtime: &Runtime) -> Table<'_, ApprovalRecord> {
    Table::new(&*runtime.store, PREFIX)
}

/// Ids start with the tenant and then the principal, so that each can be listed.
pub(crate) fn of_tenant(who: &Principal) -> String {
    hex::encode(&digest::of(&[who.tenant().unwrap_or_default().as_bytes()])[..8])
}

pub(crate) fn of_principal(who: &Principal) -> String {
    of_tenant(who) + &hex::encode(&who.owner()[..8])
}

/// `call` is a digest of all that the approval covers besides its caller.
pub(crate) fn id(who: &Principal, call: &Digest) -> String {
    let client = who.client().unwrap_or_default().as_bytes();
    of_principal(who) + &digest::short(&[who.owner(), client, call])
}

/// Refuses a principal who has more records than the limit, with `more` added.
pub(crate) async fn check_room(runtime: &Runtime, who: &Principal, more: u64) -> Result<(), Error> {
    let most = runtime.settings.limits.approvals_per_principal;
    let own = runtime
        .store
        .count(&[PREFIX, &of_principal(who)].concat())
        .await?;
    if own + more <= most as u64 {
        return Ok(());
    }
    let refusal = Error::over_limit(
        StatusCode::TOO_MANY_REQUESTS,
        "approvals_per_principal",
        most,
    );
    Err(refusal.with_retry(Retry::after(Duration::from_secs(60))))
}

/// Stores a new request. Of calls that race, the first one's stays.
pub(crate) async fn store(
    runtime: &Runtime,
    who: &Principal,
    id: &str,
    record: ApprovalRecord,
) -> Result<(), Error> {
    let table = table(runtime);
    let write = table.put(id, None, &record, record.time_left())?;
    if write.value().len() > LARGEST {
        return Err(Error::refused_input(format!(
            "This call needs a person's approval, and at over {LARGEST} bytes it is too large to show. Make it smaller."
        )));
    }
    if runtime.store.write(&write).await?
        && let Err(full) = check_room(runtime, who, 0).await
    {
        let withdraw = |found: Option<ApprovalRecord>| match found {
            Some(found) if found.secret == record.secret => Ok((Change::Delete, ())),
            _ => Ok((Change::Keep, ())),
        };
        return table.update(id, withdraw).await.and(Err(full));
    }
    Ok(())
}

/// An approval that one call is about to use up.
pub(crate) struct Granted {
    pub(crate) id: String,
    pub(crate) row: Row<ApprovalRecord>,
}
