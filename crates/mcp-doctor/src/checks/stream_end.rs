//! Is the stream cut, after how long, and was it idle then?

use super::{
    delivery::{Evidence, NOTICEABLE},
    probe::StreamKind,
};
use crate::{
    cause::{DURATION_LIMIT, IDLE_TIMEOUT, SERVER_STOPPED, SILENT_SERVER},
    observe::{End, Observation},
    report::Finding,
};

/// Common proxies cut a stream that is silent for this many seconds.
const RISKY_SILENCE: f64 = 30.0;

/// `may_resume` is true under the revisions in which a server may close a stream on purpose.
pub(super) fn check(evidence: &Evidence, may_resume: bool) -> Option<Finding> {
    let seen = evidence.seen;
    let at = seen.ended_at;
    let (longest_gap, last_silence) = silences(seen);
    let silence = longest_gap.max(last_silence);
    let survived = |what: String| {
        let summary = format!("{what}; the longest silence was {silence:.1} s");
        match silence < RISKY_SILENCE {
            true => Finding::ok(summary),
            false => Finding::warning(summary + ", which many proxies cut", &[SILENT_SERVER]),
        }
    };
    Some(match &seen.end {
        End::Undecodable(_) => return None,
        End::TooLarge => Finding::unknown(
            format!("the reply passed the size that is read, after {at:.1} s"),
            "Name a tool with less output.",
        ),
        _ if seen.head.is_some() && !seen.succeeded() => error_status(seen),
        End::Answered => survived(format!("the response came after {at:.1} s")),
        End::Open if seen.arrivals.is_empty() => return None,
        End::Open if evidence.kind == StreamKind::Call => Finding::unknown(
            format!("the stream was still open after {at:.1} s, with no result"),
            "Raise --watch. If the server has logged the result by then, it was lost on the way.",
        ),
        End::Open => survived(format!("still open after {at:.1} s")),
        End::Closed
            if may_resume && (seen.resumable || evidence.kind == StreamKind::Standalone) =>
        {
            Finding::unknown(
                format!("closed in good order after {at:.1} s, which this revision allows"),
                "Clients must reconnect to get the rest. If the server does not close streams on \
                 purpose, look for a timeout of that length on the path.",
            )
        }
        End::Closed | End::Broken(_) => cut(evidence, longest_gap, last_silence),
    })
}

fn error_status(seen: &Observation) -> Finding {
    let at = seen.ended_at;
    let summary = format!(
        "no stream began, and after {at:.1} s came {}",
        seen.describe()
    );
    // nginx has no limit on a whole reply, and its error pages are signed.
    let from_nginx = seen.text.contains("<center>nginx");
    match seen.status() {
        Some(504) if from_nginx => Finding::failed(summary, &[IDLE_TIMEOUT]),
        Some(408 | 504 | 524) => idle_or_duration(summary),
        Some(502 | 503) if at >= NOTICEABLE => {
            Finding::failed(summary, &[SERVER_STOPPED, IDLE_TIMEOUT]).next(RUN_AGAIN)
        }
        _ => Finding::failed(summary, &[SERVER_STOPPED]),
    }
}

const RUN_AGAIN: &str = "Run again: a timeout strikes after the same time, and a crash does not.";

fn cut(evidence: &Evidence, longest_gap: f64, silence: f64) -> Finding {
    let seen = evidence.seen;
    let at = seen.ended_at;
    if at < NOTICEABLE {
        return Finding::failed(format!("cut at once, after {at:.2} s"), &[SERVER_STOPPED]);
    }
    // An idle timeout would have struck in any earlier silence that was as long.
    if silence < NOTICEABLE || silence <= longest_gap * 1.1 {
        let summary = format!("cut after {at:.1} s, though data was flowing");
        let outlived = |direct: &Observation| direct.ended_at > at + NOTICEABLE;
        return match evidence.upstream.is_some_and(outlived) {
            true => Finding::failed(
                summary + "; without the proxy, it is not",
                &[DURATION_LIMIT],
            ),
            false => Finding::failed(summary, &[DURATION_LIMIT, SERVER_STOPPED]).next(RUN_AGAIN),
        };
    }
    let summary = format!("cut after {at:.1} s, when it had been idle for {silence:.1} s");
    // Whether the silence began early or late, a limit on the whole reply could end it here.
    idle_or_duration(summary)
}

fn idle_or_duration(summary: String) -> Finding {
    Finding::failed(summary, &[IDLE_TIMEOUT, DURATION_LIMIT]).next(
        "Shorten the keep-alive, or name a tool that reports progress often. If the cut stays \
         where it is, the limit is on the whole reply.",
    )
}

/// The longest silence that the stream survived, and the silence at its end.
fn silences(seen: &Observation) -> (f64, f64) {
    let head = seen.head.iter().map(|head| head.at);
    // A proxy may pass on what it held, or a compressor's trailer, as it cuts the stream.
    let before_the_end = |at: &f64| seen.ended_at - at > 0.1;
    let times = head.chain(seen.arrivals.iter().map(|each| each.at));
    let (longest, last) = times
        .filter(before_the_end)
        .fold((0.0_f64, 0.0), |(longest, last), at| {
            (longest.max(at - last), at)
        });
    (longest, seen.ended_at - last)
}
