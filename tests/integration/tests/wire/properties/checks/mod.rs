//! What must hold for any input. The properties beside this folder generate input for these checks,
//! and so do the targets of `tests/fuzz`, which include it by its path.

pub(crate) mod arguments;
pub(crate) mod dispatch;
pub(crate) mod json;
pub(crate) mod legacy;
pub(crate) mod repair;
pub(crate) mod sealed;
pub(crate) mod sites;
pub(crate) mod templates;

use axum::Router;
use axum::response::Response;
use tokio::runtime::{Builder, Runtime};
use tower::ServiceExt;

use crate::support::{Ask, Http, Reply};

/// Its clock is paused, so waiting costs nothing and a hang fails at once.
pub(crate) fn runtime() -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap()
}

async fn open(app: &Router, ask: &Ask) -> Response {
    let Ok(response) = app.clone().oneshot(ask.request(Http::One)).await;
    response
}

pub(crate) async fn send(app: &Router, ask: &Ask) -> Reply {
    Reply::read(open(app, ask).await).await
}
