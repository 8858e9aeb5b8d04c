//! Do events arrive as they are written, and does anything arrive at all?

use super::probe::StreamKind;
use crate::{
    body::Shape,
    cause::{BUFFERING, COMPRESSION, Cause, SILENT_SERVER},
    observe::{End, Observation},
    report::{Finding, Status},
};

/// A shorter wait, in seconds, may be the network's or the scheduler's.
pub(super) const NOTICEABLE: f64 = 1.0;

pub(super) struct Evidence<'a> {
    pub(super) kind: StreamKind,
    pub(super) seen: &'a Observation,
    pub(super) offered_gzip: bool,
    /// The same subscription, without the offer of gzip.
    pub(super) uncompressed: Option<&'a Observation>,
    /// The same subscription, from the server behind the proxy.
    pub(super) upstream: Option<&'a Observation>,
}

/// Items that arrived together after a wait.
struct Batch {
    items: usize,
    wait: f64,
    /// The server cannot have written them together.
    proven: bool,
}

pub(super) fn timing(evidence: &Evidence) -> Option<Finding> {
    let seen = evidence.seen;
    if let End::Undecodable(reason) = &seen.end {
        let encoding = seen.encoding().unwrap_or_default();
        let summary = format!("the body cannot be decoded ({reason}): it is sent as {encoding}");
        return Some(Finding::failed(summary, &[COMPRESSION]));
    }
    if !seen.succeeded() || seen.shape != Shape::Events {
        return None;
    }
    Some(match (find_batch(seen), seen.encoding()) {
        (
            Some(Batch {
                items,
                wait,
                proven,
            }),
            encoding,
        ) => {
            let how = if encoding.is_some() {
                ", compressed,"
            } else {
                ""
            };
            let summary =
                format!("{items} writes arrived together{how} after {wait:.1} s of silence");
            likely_causes(evidence, Status::Failed, summary, proven)
        }
        (None, _) if came_with_the_response(seen) => Finding::unknown(
            "the only event came together with the response, by buffering or by chance",
            "Name a tool that runs longer, or that reports progress.",
        ),
        (None, Some(encoding)) => Finding::warning(
            format!("no event was seen to be late, but they are compressed with {encoding}"),
            &[COMPRESSION],
        ),
        (None, None) => Finding::ok("events are neither bunched nor compressed"),
    })
}

pub(super) fn output(evidence: &Evidence) -> Option<Finding> {
    let seen = evidence.seen;
    if has_content(seen) {
        let events: usize = seen.arrivals.iter().map(|each| each.events).sum();
        let keep_alives: usize = seen.arrivals.iter().map(|each| each.keep_alives).sum();
        let response = match (seen.result(), seen.error_code()) {
            (Some(_), _) => ", and the result".to_owned(),
            (None, Some(_)) => format!(", and an error: {}", seen.describe()),
            (None, None) => String::new(),
        };
        let summary = format!("events: {events}, keep-alives: {keep_alives}{response}");
        return Some(Finding::ok(summary));
    }
    // A stream that was cut first is explained by the cut.
    if seen.end != End::Open {
        return None;
    }
    let arrived = match (&seen.head, seen.arrivals.is_empty()) {
        (None, _) => "nothing, not even headers,",
        (Some(_), true) => "only headers",
        (Some(_), false) => "bytes, but no whole event,",
    };
    let summary = format!("{arrived} arrived in {:.1} s", seen.ended_at);
    let upstream_wrote = evidence.upstream.is_some_and(has_content);
    let plain_wrote = evidence.uncompressed.is_some_and(has_content);
    let status = match evidence.kind {
        StreamKind::Standalone if seen.head.is_some() && !upstream_wrote && !plain_wrote => {
            Status::Unknown
        }
        _ => Status::Failed,
    };
    Some(likely_causes(evidence, status, summary, false))
}

/// The possible causes of delayed events, without those that the comparison streams rule out.
fn likely_causes(
    evidence: &Evidence,
    status: Status,
    summary: String,
    was_written: bool,
) -> Finding {
    let finding =
        |note: &str, causes: &[Cause]| Finding::new(status, summary.clone() + note, causes);
    let seen = evidence.seen;
    if evidence.uncompressed.is_some_and(is_timely)
        && (seen.head.is_none() || seen.encoding().is_some())
    {
        return finding("; without compression, they arrive on time", &[COMPRESSION]);
    }
    if evidence.upstream.is_some_and(|direct| !has_content(direct)) && !was_written {
        return finding(
            "; the server is as silent without the proxy",
            &[SILENT_SERVER],
        );
    }

    let mut causes = vec![BUFFERING];
    let mut note = "";
    let untested = evidence.uncompressed.is_none() && evidence.offered_gzip;
    if seen.encoding().is_some() && evidence.uncompressed.is_none() {
        causes.insert(0, COMPRESSION);
    } else if seen.head.is_none() && untested {
        causes.push(COMPRESSION);
    }
    if evidence.upstream.is_some_and(is_timely) {
        note = "; without the proxy, they arrive on time";
    } else if !was_written {
        causes.push(SILENT_SERVER);
    }
    let next_step = match evidence.kind {
        _ if causes.len() == 1 => return finding(note, &causes),
        _ if causes.contains(&COMPRESSION) && evidence.offered_gzip => {
            "Run again with --no-compression."
        }
        StreamKind::Call => {
            "Run the same command against the server's own address, without the proxy."
        }
        _ => "Give the server's own address with --upstream, or name a slow tool with --tool.",
    };
    finding(note, &causes).next(next_step)
}

fn has_content(seen: &Observation) -> bool {
    seen.succeeded() && matches!(seen.shape, Shape::Events | Shape::Json)
}

fn is_timely(seen: &Observation) -> bool {
    has_content(seen) && find_batch(seen).is_none()
}

fn came_with_the_response(seen: &Observation) -> bool {
    matches!(seen.arrivals[..], [only] if only.events + only.keep_alives == 1)
        && seen.end == End::Answered
}

fn find_batch(seen: &Observation) -> Option<Batch> {
    let arrivals = seen.arrivals.iter();
    let mut previous = None;
    for arrival in arrivals.filter(|each| each.events + each.keep_alives > 0) {
        let wait = arrival.at - previous.unwrap_or(0.0);
        let first = previous.replace(arrival.at).is_none();
        // A timer writes keep-alives, so several at once were held. Later in a stream, two can
        // meet after a lost packet.
        let held_keep_alives = arrival.keep_alives >= if first { 2 } else { 3 };
        // Progress is also written over time, though a tool could report it all at the end. A
        // burst in mid-stream is an ordinary tool's doing.
        let held_progress = first && arrival.progress >= 2;
        if wait >= NOTICEABLE && (held_keep_alives || held_progress) {
            return Some(Batch {
                items: arrival.events + arrival.keep_alives,
                wait,
                // A length is known only to something that has collected the whole reply.
                proven: held_keep_alives || seen.header("content-length").is_some(),
            });
        }
    }
    None
}
