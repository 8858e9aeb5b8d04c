//! Picks the page that a request names, and puts the navigation around it.

mod export;
mod filter;
mod log;
mod overview;
mod switches;
mod tasks;
mod tools;
mod webhooks;

use askama::Template;
use axum::body::Body;
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::host::warn_repeated;
use mcp_axum_pages::Layout;

use crate::params::page;
use crate::show;
use crate::visit::Visit;

/// The name and title of each page in the navigation.
const PAGES: [(&str, &str); 6] = [
    ("overview", "Overview"),
    ("log", "Activity"),
    ("switches", "Switches"),
    ("tasks", "Tasks"),
    ("webhooks", "Webhooks"),
    ("tools", "Tools"),
];

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    visit: &'a Visit,
    app_name: &'a str,
    current: &'a str,
    title: &'a str,
    content: String,
}

/// What is shown in place of a page, or above a form that was refused.
#[derive(Template)]
#[template(path = "problem.html")]
struct Problem {
    status: StatusCode,
    text: String,
}

#[derive(Template)]
#[template(path = "no_log.html")]
struct NoLog<'a> {
    visit: &'a Visit,
}

impl Problem {
    fn new(status: StatusCode, text: &str) -> Self {
        Self {
            status,
            text: text.to_owned(),
        }
    }

    /// `if_down` says what a failure of the server means for the operator.
    fn of(error: &Error, if_down: &str) -> Self {
        if error.status().is_client_error() {
            return Self::new(error.status(), &show::text(error.message()));
        }
        warn_repeated("the console could not serve a request", error);
        let cause = match error.status() {
            StatusCode::INTERNAL_SERVER_ERROR => "The server failed, and its log says why.",
            _ => "The store is down or busy.",
        };
        Self::new(error.status(), &format!("{cause} {if_down}"))
    }
}

/// Serves a GET, or with a `form` a POST.
pub(crate) async fn serve(layout: &Layout, mut visit: Visit, form: Option<Body>) -> Response {
    let mut name = visit.params.get("page").unwrap_or("overview").to_owned();
    let mut problem = None;
    if let Some(form) = form {
        match change(&name, &mut visit, form).await {
            Ok(done) => {
                let next = visit.params.clone().with("done", done);
                return Redirect::to(&next.to_string()).into_response();
            }
            Err(refused) => problem = Some(refused),
        }
    }
    let content = match name.as_str() {
        "overview" | "log" | "export" if !visit.operations.has_activity() => {
            html(NoLog { visit: &visit })
        }
        "overview" => overview::show(&visit).await,
        "log" => log::show(&visit, &mut problem).await,
        "export" => match export::start(&visit).await {
            Ok(download) => return download,
            Err(error) => Err(error),
        },
        // It waits for no turn, so that slow queries cannot keep an operator from it.
        "switches" => switches::show(&visit).await,
        "tasks" => tasks::show(&visit).await,
        "webhooks" => webhooks::show(&visit).await,
        "tools" => tools::show(&visit).await,
        _ => Err(Error::not_found("Page")),
    };
    let content = content.unwrap_or_else(|error| {
        problem.get_or_insert_with(|| Problem::of(&error, UNREAD));
        String::new()
    });
    if name == "export" {
        name = "log".to_owned();
    }
    let title = PAGES.iter().find(|(page, _)| *page == name);
    let title = title.map_or("Console", |(_, title)| title);
    let (status, problem) = problem.map(|it| (it.status, it.to_string())).unzip();
    let frame = Frame {
        visit: &visit,
        app_name: layout.app_name(),
        current: &name,
        title,
        content: problem.unwrap_or_default() + &content,
    };
    (status.unwrap_or_default(), layout.page(title, frame)).into_response()
}

const UNREAD: &str = "Try again in a moment. The switches that are off stay off.";

/// Gives the word by which the next page confirms the change.
async fn change(name: &str, visit: &mut Visit, form: Body) -> Result<&'static str, Problem> {
    let stale = "Nothing was changed, since the form was out of date or not your own. Try again on this page.";
    let form = visit.form(form).await;
    let form = form.ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, stale))?;
    let changed = match name {
        "switches" => switches::change(visit, &form).await,
        "tasks" => tasks::cancel(visit, &form).await,
        _ => Err(Error::not_found("Form")),
    };
    changed.map_err(|error| {
        // The page then shows what was typed.
        visit.params = form.with("page", name).with("ticket", "");
        Problem::of(
            &error,
            "The change may not have been saved. Try again in a moment.",
        )
    })
}

fn html(template: impl Template) -> Result<String, Error> {
    template.render().map_err(Error::internal)
}
