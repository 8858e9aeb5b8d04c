//! Watches one stream, with others beside it for comparison, and asks each question of it.

use std::io::{IsTerminal, stderr};

use mcp_axum_protocol::code::HEADER_MISMATCH;

use super::{
    auth, content_type,
    delivery::{self, Evidence},
    probe::{Probe, StreamKind},
    stream_end,
};
use crate::{
    body::Shape,
    cause,
    client::Client,
    observe::{End, Observation},
    report::{Finding, Report},
    timeline::Timeline,
};

/// A reply that is over sooner than this many seconds shows nothing about streams.
const TOO_QUICK: f64 = 1.0;
const NAME_A_TOOL: &str = "Name a tool that runs for some seconds, with --tool and --arguments.";

pub(super) async fn check(client: &Client, probe: &Probe<'_>, report: &mut Report) -> Option<()> {
    let Probe {
        options, revision, ..
    } = probe;
    let kind = probe.kind();
    if probe.two_endpoints && kind == StreamKind::Call {
        let summary = "tools are not called over the 2024-11-05 transport";
        return report.require("stream", Finding::unknown(summary, "Leave --tool out."));
    }
    if stderr().is_terminal() {
        eprintln!("Watching the stream for up to {:?}...", options.watch());
    }

    // A subscription changes nothing, so it can be opened again with one difference.
    let uncompressed =
        (client.gzip && kind != StreamKind::Call).then(|| client.with(|c| c.gzip = false));
    let upstream = options
        .upstream
        .clone()
        .map(|url| client.with(|c| c.url = url));
    let compare = async |client: Option<Client>| Some(probe.watch(&client?).await);
    let (seen, uncompressed, upstream) = tokio::join!(
        probe.watch(client),
        compare(uncompressed),
        compare(upstream)
    );

    if let Some(finding) = no_stream(client, probe, &seen) {
        return report.require("stream", finding);
    }
    let what = match kind {
        StreamKind::Call => "a tool call",
        StreamKind::Subscription => "a subscription",
        StreamKind::Standalone => "the GET stream",
    };
    let summary = format!(
        "watched {what} for {:.1} s, under {revision}",
        seen.ended_at
    );
    report.add("stream", Finding::ok(summary));
    report.timeline = Some(Timeline::new(&seen));

    let is_stream =
        |seen: &Observation| seen.head.is_none() && seen.end == End::Open || seen.succeeded();
    if let Some(upstream) = upstream.as_ref().filter(|seen| !is_stream(seen)) {
        let summary = format!("no stream to compare with: {}", upstream.describe());
        report.add("upstream", Finding::warning(summary, &[]));
    }
    let evidence = Evidence {
        kind,
        seen: &seen,
        offered_gzip: client.gzip,
        uncompressed: uncompressed.as_ref().filter(|seen| is_stream(seen)),
        upstream: upstream.as_ref().filter(|seen| is_stream(seen)),
    };
    let findings = [
        ("content-type", content_type::check(&seen)),
        ("delivery", delivery::timing(&evidence)),
        ("ending", stream_end::check(&evidence, probe.has_sessions())),
        ("output", delivery::output(&evidence)),
    ];
    for (name, finding) in findings {
        if let Some(finding) = finding {
            report.add(name, finding);
        }
    }
    Some(())
}

/// Explains a reply that leaves nothing to watch.
fn no_stream(client: &Client, probe: &Probe, seen: &Observation) -> Option<Finding> {
    if let Some(refusal) = auth::refusal(client, seen) {
        return Some(refusal);
    }
    let outcome = seen.describe();
    let quick = seen.ended_at < TOO_QUICK;
    Some(match seen.status()? {
        _ if seen.error_code() == Some(HEADER_MISMATCH) => {
            Finding::failed(outcome, &[cause::HEADERS_DROPPED])
        }
        405 if probe.kind() == StreamKind::Standalone => Finding::unknown(
            "the server has no GET stream, which is allowed",
            NAME_A_TOOL,
        ),
        400 | 404 if probe.has_sessions() && outcome.to_lowercase().contains("session") => {
            Finding::failed(outcome, &[cause::SESSION_LOST])
        }
        502..=504 if quick => Finding::failed(outcome, &[cause::UPSTREAM_DOWN]),
        status @ 300..500 if status != 408 => {
            Finding::unknown(format!("refused: {outcome}"), NAME_A_TOOL)
        }
        _ if quick && seen.end == End::Answered => {
            let problem = content_type::mismatch(seen);
            problem.unwrap_or_else(|| Finding::unknown(too_quick(seen), NAME_A_TOOL))
        }
        200..300 if seen.shape == Shape::Other && seen.end == End::Closed && quick => {
            Finding::failed(outcome, &[cause::NOT_MCP])
        }
        _ => return None,
    })
}

fn too_quick(seen: &Observation) -> String {
    match seen.result() {
        None => format!("refused: {}", seen.describe()),
        Some(result) if result["isError"] == true => {
            let reason = result["content"][0]["text"].as_str().unwrap_or_default();
            format!("the tool failed at once: {reason}")
        }
        Some(_) => format!(
            "the result came in {:.2} s, too soon to test a stream",
            seen.ended_at
        ),
    }
}
