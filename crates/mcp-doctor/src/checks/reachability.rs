//! Does a request get to the server at all?

use crate::{cause, observe::Observation, report::Finding};

pub(super) fn check(seen: &Observation) -> Finding {
    let outcome = seen.describe();
    let Some(head) = &seen.head else {
        let cause = match outcome.contains("certificate") {
            true => cause::CERTIFICATE,
            false => cause::UNREACHABLE,
        };
        return Finding::failed(outcome, &[cause]);
    };
    match head.status.as_u16() {
        status @ 300..400 => {
            let location = seen.header("location").unwrap_or_default();
            Finding::failed(format!("HTTP {status} to {location}"), &[cause::REDIRECT])
        }
        502..=504 | 520..=530 => Finding::failed(outcome, &[cause::UPSTREAM_DOWN]),
        status => {
            let server = seen.header("server").map(|name| format!(" from {name}"));
            let (version, at, server) = (head.version, head.at, server.unwrap_or_default());
            Finding::ok(format!("{version:?} {status} in {at:.2} s{server}"))
        }
    }
}
