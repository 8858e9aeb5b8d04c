//! Client assertions that have been used, kept until they expire.

use std::time::Duration;

use super::RecordStore;
use crate::oauth_error::OAuthError;
use crate::user::Identity;

const MAX_PER_USER: u64 = 1000;

/// `name` stands for the client and the assertion's `jti`.
pub(crate) async fn spend_assertion(
    records: &RecordStore,
    person: &Identity,
    name: &str,
    lifetime: Duration,
) -> Result<(), OAuthError> {
    let tally = records.table(&format!("asserted:{}:", person.id()));
    if tally.count().await? >= MAX_PER_USER {
        return Err(OAuthError::temporary(
            "The user has too many unexpired client assertions.",
        ));
    }
    // Counted first, so that no assertion is kept outside its user's share.
    tally.insert(name, (), lifetime).await?;
    if !records
        .table("assertion:")
        .insert(name, (), lifetime)
        .await?
    {
        return Err(OAuthError::client("The client assertion was used before."));
    }
    Ok(())
}
