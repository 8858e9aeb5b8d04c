//! The code grant. A grant is named after its code, so a second use finds it however late it comes.

use serde_json::Value;

use super::issue;
use crate::clients::{Credentials, redirect};
use crate::params::Params;
use crate::refusal::Refusal;
use crate::server::Server;
use crate::state::{Chain, Grant};
use crate::{audit, clock, secret};

const REPLAYED: &str = "its code was used twice";

pub(super) async fn redeem(
    server: &Server,
    caller: &Credentials<'_>,
    params: &Params,
) -> Result<Value, Refusal> {
    let spent = || Refusal::grant("The code is unknown, has expired, or was used before.");
    let (code, verifier) = (params.required("code")?, params.required("code_verifier")?);
    if caller.id.is_none() {
        return Err(Refusal::client("The request has no client_id."));
    }
    let id = secret::name(&["grant", code]);

    let Some(ticket) = server.tickets.by_code(code).await? else {
        // Only a request that would have been good ends the grant (OAuth 2.1, section 4.1.3).
        let grant = server.grants.get(&id).await?.ok_or_else(spent)?.value;
        check_verifier(verifier, &grant.challenge)?;
        caller.prove_for_grant(&grant, &server.records).await?;
        server.end_grant(&id, &grant, REPLAYED).await?;
        return Err(spent());
    };
    let approval = ticket.approval().clone();
    check_verifier(verifier, &approval.challenge)?;
    if params
        .get("redirect_uri")?
        .is_some_and(|uri| uri != approval.reply_to.uri)
    {
        return Err(Refusal::grant(
            "The redirect_uri is not the one that the code was sent to.",
        ));
    }
    let client_keys = caller.prove_for_code(&approval, &server.records).await?;
    let Some(user) = server.on_refresh.ask(&approval.person).await? else {
        server.tickets.close(&ticket).await?;
        return Err(spent());
    };
    let mut access = approval.access.clone();
    access.limit_to(&user);

    let signer = server.keys.signer().await?;

    let (now, (chain, refresh_token)) = (clock::now(), Chain::start(&id));
    let grant = Grant {
        person: approval.person,
        client: approval.client,
        destination: redirect::destination(&approval.reply_to.uri),
        access: approval.access,
        challenge: approval.challenge,
        is_signed: client_keys.is_some(),
        client_keys,
        chain,
        made_at: now,
        used_at: now,
        ends_at: clock::after(now, server.times.grant),
    };
    // The grant comes first, so that a replay or a revocation that finds the ticket gone finds it.
    let is_new = server.grants.save(&id, None, &grant).await?;
    if is_new {
        for (id, evicted) in server.grants.index(&id, &grant).await? {
            server
                .end_grant(&id, &evicted, "the user has too many")
                .await?;
        }
    }
    if !(is_new && server.tickets.close(&ticket).await?) {
        server.end_grant(&id, &grant, REPLAYED).await?;
        return Err(spent());
    }
    audit::began(&id, &grant);
    Ok(issue::tokens(
        server,
        &signer,
        (&id, &grant),
        &access,
        &refresh_token,
    )?)
}

fn check_verifier(verifier: &str, challenge: &str) -> Result<(), Refusal> {
    if !(43..=128).contains(&verifier.len()) {
        return Err(Refusal::grant(
            "The code_verifier must have 43 to 128 characters.",
        ));
    }
    if !secret::same(&secret::digest(verifier), challenge) {
        return Err(Refusal::grant(
            "The code_verifier does not match the code_challenge.",
        ));
    }
    Ok(())
}
