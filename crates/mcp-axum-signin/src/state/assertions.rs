//! Assertions and proofs that have been used, kept until they expire.

use std::time::Duration;

use super::RecordStore;
use crate::oauth_error::OAuthError;
use crate::user::Identity;

const MAX_PER_USER: u64 = 1000;

/// Says whether this is its first use. `name` stands for its signer and its `jti`.
pub(crate) async fn spend_once(
    records: &RecordStore,
    person: &Identity,
    name: &str,
    lifetime: Duration,
) -> Result<bool, OAuthError> {
    let tally = records.table(&format!("asserted:{}:", person.id()));
    if tally.count().await? >= MAX_PER_USER {
        return Err(OAuthError::temporary(
            "The user has too many unexpired assertions and proofs.",
        ));
    }
    // Counted first, so that no assertion is kept outside its user's share.
    tally.insert(name, (), lifetime).await?;
    Ok(records
        .table("assertion:")
        .insert(name, (), lifetime)
        .await?)
}
