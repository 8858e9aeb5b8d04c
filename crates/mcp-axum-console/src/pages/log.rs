//! The activity log, with its filter.

use askama::Template;
use mcp_axum::Error;
use mcp_axum::operations::{CallOutcome, EntryKind, LogEntry, LogPage};

use super::{Problem, UNREAD, filter, html};
use crate::params::{Params, page};
use crate::show;
use crate::visit::Visit;

const ROWS: usize = 50;

#[derive(Template)]
#[template(path = "log.html")]
struct Log<'a> {
    visit: &'a Visit,
    params: &'a Params,
    outcome: Option<CallOutcome>,
    found: Option<LogPage>,
}

/// The form stays when the query fails, so that it can be mended or sent again.
pub(super) async fn show(visit: &Visit, problem: &mut Option<Problem>) -> Result<String, Error> {
    let params = &visit.params;
    let query = async {
        visit
            .operations
            .activity(&filter::read(params)?.limit(ROWS))
            .await
    };
    let found = visit.in_turn(query).await;
    if let Err(error) = &found {
        problem.get_or_insert_with(|| Problem::of(error, UNREAD));
    }
    html(Log {
        visit,
        params,
        outcome: filter::outcome(params).ok().flatten(),
        found: found.ok(),
    })
}

/// As it is serialized, such as `task_end`.
pub(super) fn kind(entry: &LogEntry) -> String {
    serde_json::json!(entry.kind)
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

/// What sets an entry apart from a plain call of a tool.
fn marks(entry: &LogEntry) -> impl Iterator<Item = String> {
    let kind = (!matches!(entry.kind, EntryKind::Tool | EntryKind::Change))
        .then(|| show::words(kind(entry)));
    let marks = [
        (entry.is_replay, "Replay"),
        (entry.is_preview, "Preview"),
        (entry.is_approved, "Approved"),
        (entry.is_step, "Step"),
    ];
    let marks = marks.into_iter().filter(|(holds, _)| *holds);
    kind.into_iter()
        .chain(marks.map(|(_, mark)| mark.to_owned()))
}

fn tone(entry: &LogEntry) -> &'static str {
    match entry.outcome {
        CallOutcome::Ok => "good",
        CallOutcome::ToolError | CallOutcome::Error => "bad",
        CallOutcome::Refused => "warn",
        _ => "",
    }
}
