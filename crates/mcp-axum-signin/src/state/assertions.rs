//! Client assertions that have been used, kept until they expire.

use std::time::Duration;

use super::Records;
use crate::refusal::Refusal;
use crate::user::Person;

const MAX_PER_USER: u64 = 1000;

/// `name` stands for the client and the assertion's `jti`.
pub(crate) async fn spend_assertion(
    records: &Records,
    person: &Person,
    name: &str,
    lifetime: Duration,
) -> Result<(), Refusal> {
    let tally = format!("asserted:{}:", person.id());
    if records.count(&tally).await? >= MAX_PER_USER {
        return Err(Refusal::not_now(
            "The user has too many unexpired client assertions.",
        ));
    }
    let key = format!("assertion:{name}");
    if !records.put(&key, None, &(), lifetime).await? {
        return Err(Refusal::client("The client assertion was used before."));
    }
    records.put(&(tally + name), None, &(), lifetime).await?;
    Ok(())
}
