//! With `TESTBED_TICKETS`: two routes, and the same as tools, for the benchmark to compare.

use axum::extract::{Path, Query};
use axum::routing::get;
use axum::{Json, Router};
use mcp_axum::store::MemoryStore;
use mcp_axum::{Mcp, McpBuilder, Tool};
use mcp_axum_openapi::Routes;
use serde::{Deserialize, Serialize};

use crate::{Failure, long_replies, tools};

const DOCUMENT: &str = "
openapi: 3.1.0
paths:
  /tickets/{id}:
    parameters: [{name: id, in: path, schema: {type: integer}}]
    get:
      operationId: get_ticket
      parameters: [{name: status, in: query, required: true, schema: {type: string}}]
    put:
      operationId: put_ticket
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [title, status]
              properties: {title: {type: string}, status: {type: string}}
";

#[derive(Serialize, Deserialize)]
struct Ticket {
    #[serde(default)]
    id: u64,
    #[serde(default)]
    title: String,
    status: String,
}

async fn get_ticket(Path(id): Path<u64>, Query(ticket): Query<Ticket>) -> Json<Ticket> {
    let title = "The printer on the second floor is jammed again".to_owned();
    Json(Ticket {
        id,
        title,
        ..ticket
    })
}

async fn put_ticket(Path(id): Path<u64>, Json(ticket): Json<Ticket>) -> Json<Ticket> {
    Json(Ticket { id, ..ticket })
}

pub(crate) fn endpoint(builder: McpBuilder) -> Result<(Mcp, Router), Failure> {
    let api = Router::new().route("/tickets/{id}", get(get_ticket).put(put_ticket));
    let routes = Routes::new(api.clone(), DOCUMENT)?.all().build()?;
    let router = routes
        .tool(Tool::new("echo", "Return the text.", tools::echo))
        .merge(long_replies::router());
    // Room for the parts of every long reply of a run.
    let builder = builder.store(MemoryStore::with_capacity(4 << 30));
    Ok((builder.build(router.any_signed_in_caller())?, api))
}
