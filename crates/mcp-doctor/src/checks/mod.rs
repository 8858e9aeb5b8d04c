//! The checks, in the order in which a client would meet each fault.

mod auth;
mod content_type;
mod delivery;
mod issuer;
mod metadata;
mod probe;
mod reachability;
mod revisions;
mod stream;
mod stream_end;
mod tools;

pub(crate) use self::{issuer::check as issuer, tools::input_schema};
use crate::{
    client::{Client, without_credentials},
    options::Options,
    report::Report,
};

pub(crate) async fn run(client: &Client, options: &Options) -> Report {
    let mut report = Report::new(without_credentials(&client.url));
    run_until_blocked(client, options, &mut report).await;
    report
}

async fn run_until_blocked(client: &Client, options: &Options, report: &mut Report) -> Option<()> {
    let first = client.with(|client| client.bearer = None).discover().await;
    report.require("reachability", reachability::check(&first))?;
    let discovery = auth::check(client, first, report).await?;
    let probe = revisions::check(client, options, &discovery, report).await?;
    tools::check(client, &probe, report).await;
    stream::check(client, &probe, report).await
}
