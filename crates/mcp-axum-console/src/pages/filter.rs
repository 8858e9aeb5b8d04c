//! The log's filter, from the fields of its form.

use std::time::SystemTime;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use mcp_axum::Error;
use mcp_axum::operations::{CallOutcome, LogFilter};

use crate::params::Params;

const FIELDS: [&str; 7] = [
    "tenant", "subject", "client", "tool", "outcome", "since", "until",
];

pub(super) fn is_set(params: &Params) -> bool {
    FIELDS.iter().any(|name| params.get(name).is_some())
}

pub(super) fn read(params: &Params) -> Result<LogFilter, Error> {
    let text = |name| params.get(name).into_iter();
    let filter = text("tenant").fold(LogFilter::default(), LogFilter::tenant);
    let filter = text("subject").fold(filter, LogFilter::subject);
    let filter = text("client").fold(filter, LogFilter::client);
    let filter = text("tool").fold(filter, LogFilter::tool);
    let filter = text("after").fold(filter, LogFilter::after);
    let filter = outcome(params)?
        .into_iter()
        .fold(filter, LogFilter::outcome);
    let (since, until) = (time(params, "since")?, time(params, "until")?);
    if since.zip(until).is_some_and(|(since, until)| since > until) {
        return Err(Error::invalid("`since` is later than `until`."));
    }
    let filter = since
        .into_iter()
        .flat_map(SystemTime::try_from)
        .fold(filter, LogFilter::since);
    Ok(until
        .into_iter()
        .flat_map(SystemTime::try_from)
        .fold(filter, LogFilter::until))
}

pub(super) fn outcome(params: &Params) -> Result<Option<CallOutcome>, Error> {
    params.get("outcome").map(str::parse).transpose()
}

/// With no offset it is in UTC, and a date alone is its first moment.
fn time(params: &Params, name: &str) -> Result<Option<Timestamp>, Error> {
    let parse = |text: &str| {
        let in_utc = |_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?);
        let time = text.parse().or_else(in_utc).ok();
        let problem =
            || Error::invalid(format!("`{name}` must be a time such as 2030-01-31T14:00."));
        time.map(|it| it.max(Timestamp::UNIX_EPOCH))
            .ok_or_else(problem)
    };
    params.get(name).map(parse).transpose()
}

/// As an input of the type `datetime-local` holds it.
pub(super) fn time_field(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S").to_string()
}

/// What the input with this name shows, however the URL wrote the time.
pub(super) fn time_value(params: &Params, name: &str) -> String {
    let time = time(params, name).ok().flatten();
    time.map(time_field).unwrap_or_default()
}
