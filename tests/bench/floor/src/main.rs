//! Bare axum handlers that send what an MCP server would, with no checks.
//!
//! `floor ADDRESS FOLDER` serves each file of the folder at `/list/NAME`.

#[path = "../../../testbed/src/floor.rs"]
mod floor;

use std::convert::Infallible;

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::header::{CONTENT_TYPE, HeaderValue};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::post;
use futures_util::{StreamExt, stream};

async fn listen(_request: Bytes) -> impl IntoResponse {
    let acknowledgement = Event::default()
        .data(r#"{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged"}"#);
    Sse::new(stream::iter([Ok::<_, Infallible>(acknowledgement)]).chain(stream::pending()))
        .keep_alive(KeepAlive::default())
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let mut app = Router::new()
        .route("/echo", post(floor::echo))
        .route("/later", floor::later())
        // A route of its own, so that the layer does not slow `/echo`.
        .route(
            "/large",
            post(floor::echo).layer(DefaultBodyLimit::disable()),
        )
        .route("/listen", post(listen));
    for file in std::fs::read_dir(
        std::env::args()
            .nth(2)
            .expect("the second argument is a folder"),
    )? {
        let file = file?;
        let reply = Bytes::from(std::fs::read(file.path())?);
        let list = async move |_request: Bytes| {
            (
                [(CONTENT_TYPE, HeaderValue::from_static("application/json"))],
                reply,
            )
        };
        app = app.route(&format!("/list/{}", file.file_name().display()), post(list));
    }
    common::serve(app).await
}
