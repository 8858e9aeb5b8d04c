//! Which revisions does the server offer?

use mcp_axum_protocol::code::{HEADER_MISMATCH, UNSUPPORTED_REVISION};
use serde_json::Value;

use super::{auth, content_type, probe::Probe};
use crate::{
    cause,
    client::{Client, HANDSHAKE_REVISIONS, STATELESS_REVISION, TWO_ENDPOINT_REVISION},
    observe::{Observation, observe_until},
    options::Options,
    report::{Finding, Report},
};

const MAX_LISTED: usize = 16;

/// Returns how to open a stream under the chosen revision.
pub(super) async fn check<'a>(
    client: &Client,
    options: &'a Options,
    discovery: &Observation,
    report: &mut Report,
) -> Option<Probe<'a>> {
    // `usable` has the revisions that answered a request. `offered` adds those only advertised.
    let mut usable = Vec::new();
    let mut offered = advertised(discovery);
    if discovery.result().is_some() && offered.iter().any(|each| each == STATELESS_REVISION) {
        usable.push(STATELESS_REVISION.to_owned());
    }
    let mut handshakes = Vec::new();
    for revision in HANDSHAKE_REVISIONS {
        let (seen, session) = client.initialize(revision).await;
        if let Some(session) = session {
            usable.push(session.revision.clone());
            client.end(session).await;
        }
        handshakes.push(seen);
    }
    let mut two_endpoints = false;
    if usable.is_empty() && matches!(handshakes[0].status(), Some(400 | 404 | 405)) {
        let named = |seen: &Observation| seen.names_endpoint;
        let seen = observe_until(client.listen(None), client.timeout, named).await;
        two_endpoints = seen.names_endpoint;
        usable.extend(two_endpoints.then(|| TWO_ENDPOINT_REVISION.to_owned()));
    }
    offered.extend(usable.iter().cloned());
    offered.sort_by(|a, b| b.cmp(a));
    offered.dedup();
    let list = offered.join(", ");
    report.revisions = offered;

    let chosen = match &options.revision {
        Some(wanted) => usable.iter().find(|each| *each == wanted),
        None => usable.first(),
    };
    let finding = match chosen {
        _ if discovery.error_code() == Some(HEADER_MISMATCH) => {
            Finding::failed(discovery.describe(), &[cause::HEADERS_DROPPED])
        }
        Some(_) if usable == [STATELESS_REVISION] => Finding::ok(format!(
            "{list}; clients that speak only a 2025 revision cannot connect"
        )),
        Some(_) => Finding::ok(list),
        None if !list.is_empty() => Finding::failed(
            format!("none in common; it offers {list}"),
            &[cause::REVISION],
        ),
        None => auth::refusal(client, &handshakes[0]).unwrap_or_else(|| {
            let outcome = handshakes[0].describe();
            let summary = format!("neither `server/discover` nor `initialize` works: {outcome}");
            Finding::failed(summary, &[cause::NOT_MCP])
        }),
    };
    report.add("revisions", finding);

    // A proxy that forces one type on every reply breaks the quick ones or the streams.
    let answered = [discovery, &handshakes[0]]
        .into_iter()
        .find(|seen| seen.result().is_some());
    if let Some(problem) = answered.and_then(content_type::mismatch) {
        report.add("quick-reply", problem);
    }
    Some(Probe {
        options,
        revision: chosen?.clone(),
        two_endpoints,
    })
}

fn advertised(discovery: &Observation) -> Vec<String> {
    let list = match &discovery.response {
        Some(response) if discovery.error_code() == Some(UNSUPPORTED_REVISION) => {
            &response["error"]["data"]["supported"]
        }
        Some(response) => &response["result"]["supportedVersions"],
        None => &Value::Null,
    };
    let names = list
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    names.take(MAX_LISTED).map(str::to_owned).collect()
}
