//! A small app whose document aide writes.

use aide::axum::ApiRouter;
use aide::axum::routing::{get_with, put_with};
use aide::openapi::OpenApi;
use axum::extract::{Path, Query};
use axum::{Form, Json};
use mcp_axum_openapi::Routes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::{Api, assert_has};

#[derive(Deserialize, JsonSchema)]
struct Which {
    id: u32,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    Open,
    Done,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Todo {
    title: String,
    state: Option<State>,
    #[serde(default)]
    steps: Vec<Todo>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    state: Option<State>,
}

#[derive(Deserialize, JsonSchema)]
struct Title {
    title: String,
}

async fn replace(Path(Which { id }): Path<Which>, Json(mut todo): Json<Todo>) -> Json<Todo> {
    todo.title = format!("{id}: {}", todo.title);
    Json(todo)
}

async fn search(Query(Search { state }): Query<Search>) -> Json<Option<State>> {
    Json(state)
}

async fn rename(Path(id): Path<u32>, Form(Title { title }): Form<Title>) -> String {
    format!("{id} is now {title}")
}

#[tokio::test]
async fn an_aide_app_becomes_tools() {
    let mut document = OpenApi::default();
    let app = ApiRouter::new()
        .api_route("/todos", get_with(search, |op| op.id("search")))
        .api_route("/todos/{id}", put_with(replace, |op| op.id("replace")))
        .api_route("/todos/{id}/title", put_with(rename, |op| op.id("rename")))
        .finish_api(&mut document);
    let api = Api::serving(Routes::new(app, &document).unwrap().all().output_schemas());
    assert_eq!(api.names().await, ["rename", "replace", "search"]);

    let steps = json!([{"title": "Soak", "state": "done", "steps": []}]);
    let replaced = api
        .0
        .call("replace", json!({"id": 7, "title": "Wash", "steps": steps}))
        .await;
    assert_eq!(
        *replaced.structured(),
        json!({"title": "7: Wash", "state": null, "steps": steps})
    );
    assert_eq!(
        api.0.call("search", json!({"state": "open"})).await.text(),
        r#""open""#
    );
    assert_has(
        &api.0
            .call("search", json!({"state": "odd"}))
            .await
            .tool_error(),
        "`state`",
    );
    let renamed = api
        .0
        .call("rename", json!({"id": "7", "title": "Dry"}))
        .await;
    assert_eq!(renamed.text(), "7 is now Dry");
}
