//! All entries that the log's filter admits, as a CSV file that is read as it is sent.

use std::time::SystemTime;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use mcp_axum::Error;
use mcp_axum::host::warn_repeated;
use mcp_axum::operations::LogEntry;

use super::{filter, log};
use crate::csv::cell;
use crate::show;
use crate::visit::Visit;

const ROWS_AT_ONCE: usize = 500;

type Column = (&'static str, fn(&LogEntry) -> String);

const COLUMNS: [Column; 20] = [
    ("time", |it| format!("{:.3}", show::timestamp(it.at))),
    ("kind", log::kind),
    ("tool", |it| text(&it.tool)),
    ("outcome", |it| it.outcome.as_str().to_owned()),
    ("reason", |it| text(&it.reason)),
    ("detail", |it| text(&it.detail)),
    ("duration_ms", |it| {
        format!("{:.3}", it.duration.as_secs_f64() * 1e3)
    }),
    ("tenant", |it| text(&it.tenant)),
    ("subject", |it| text(&it.subject)),
    ("issuer", |it| text(&it.issuer)),
    ("client", |it| text(&it.client)),
    ("is_machine", |it| it.is_machine.to_string()),
    ("is_replay", |it| it.is_replay.to_string()),
    ("is_preview", |it| it.is_preview.to_string()),
    ("is_approved", |it| it.is_approved.to_string()),
    ("is_step", |it| it.is_step.to_string()),
    ("gap", |it| {
        it.gap.map(|lost| lost.to_string()).unwrap_or_default()
    }),
    ("trace_id", |it| text(&it.trace_id)),
    ("arguments", |it| {
        text(&it.arguments.as_ref().map(ToString::to_string))
    }),
    ("id", |it| cell(&it.id)),
];

/// A failure after the first page breaks the download, so that no part passes for the whole.
pub(super) async fn start(visit: &Visit) -> Result<Response, Error> {
    let filter = filter::read(&visit.params.first())?.limit(ROWS_AT_ONCE);
    let first = visit.in_turn(visit.operations.activity(&filter)).await?;
    let (operations, turns) = (visit.operations.clone(), visit.turns.clone());
    let rest = stream::try_unfold(first.next_cursor, move |cursor| {
        let (operations, turns, filter) = (operations.clone(), turns.clone(), filter.clone());
        async move {
            let Some(cursor) = cursor else {
                return Ok(None);
            };
            let _turn = turns.acquire().await;
            let page = operations.activity(&filter.after(cursor)).await;
            let page =
                page.inspect_err(|error| warn_repeated("an export was broken off", error))?;
            Ok::<_, Error>(Some((rows(&page.entries), page.next_cursor)))
        }
    });
    // Without the byte order mark, Excel does not read UTF-8.
    let head = format!(
        "\u{feff}{}\r\n{}",
        COLUMNS.map(|(name, _)| name).join(","),
        rows(&first.entries)
    );
    let now = show::timestamp(SystemTime::now()).strftime("%Y%m%d-%H%M%S");
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=\"activity-{now}.csv\""),
        ),
    ];
    Ok((
        headers,
        Body::from_stream(stream::iter([Ok(head)]).chain(rest)),
    )
        .into_response())
}

fn rows(entries: &[LogEntry]) -> String {
    let row = |entry| COLUMNS.map(|(_, value)| value(entry)).join(",") + "\r\n";
    entries.iter().map(row).collect()
}

fn text(value: &Option<String>) -> String {
    value.as_deref().map(cell).unwrap_or_default()
}
