//! Logs the start and the end of each grant.

use crate::state::Grant;
use crate::user::Identity;

pub(crate) const USER_IS_GONE: &str = "the app no longer knows the user";

pub(crate) fn began(id: &str, grant: &Grant, cause: &str) {
    log(id, grant, cause, "a grant began");
}

pub(crate) fn ended(id: &str, grant: &Grant, cause: &str) {
    log(id, grant, cause, "a grant ended");
}

fn log(id: &str, grant: &Grant, cause: &str, message: &str) {
    let Identity {
        subject, tenant, ..
    } = &grant.person;
    let (client, scopes) = (&grant.client.id, grant.access.granted.join(" "));
    tracing::info!(target: "mcp_axum_signin::audit", grant = id, subject, machine = grant.person.is_machine.then_some(true), tenant, client, scopes, cause, "{message}");
}
