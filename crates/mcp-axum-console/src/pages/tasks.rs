//! Tasks that have not ended, each with Cancel.

use askama::Template;
use mcp_axum::Error;
use mcp_axum::task::{TaskFilter, TaskPage, TaskStatus};

use super::html;
use crate::params::{Params, page};
use crate::show;
use crate::visit::Visit;

const ROWS: usize = 50;

#[derive(Template)]
#[template(path = "tasks.html")]
struct Tasks<'a> {
    visit: &'a Visit,
    is_waiting: bool,
    found: TaskPage,
    ticket: String,
}

pub(super) async fn show(visit: &Visit) -> Result<String, Error> {
    let is_waiting = visit.params.value("status") == "waiting";
    let status = match is_waiting {
        true => TaskStatus::InputRequired,
        false => TaskStatus::Working,
    };
    let filter = TaskFilter::default().status(status).limit(ROWS);
    let filter = (visit.params.get("after").into_iter()).fold(filter, TaskFilter::after);
    html(Tasks {
        visit,
        is_waiting,
        found: visit.in_turn(visit.operations.tasks(filter)).await?,
        ticket: visit.ticket()?,
    })
}

pub(super) async fn cancel(visit: &Visit, form: &Params) -> Result<&'static str, Error> {
    let was_running = visit.operations.cancel_task(form.value("cancel")).await?;
    Ok(if was_running { "cancelled" } else { "already" })
}
