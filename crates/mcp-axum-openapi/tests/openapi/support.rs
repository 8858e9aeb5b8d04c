use axum::body::Bytes;
use axum::http::request::Parts;
use axum::{Json, Router};
use mcp_axum::Mcp;
use mcp_axum::testing::TestClient;
use mcp_axum_openapi::Routes;
use serde_json::{Map, Value, json};

/// Answers any request with what it got.
pub(crate) fn mirror() -> Router {
    Router::new().fallback(async |head: Parts, body: Bytes| {
        let headers = head.headers.iter();
        let headers: Map<_, _> = headers
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
            .collect();
        Json(json!({
            "method": head.method.as_str(),
            "uri": head.uri.path_and_query().unwrap().as_str(),
            "headers": headers,
            "body": String::from_utf8_lossy(&body),
            "bytes": body.to_vec(),
        }))
    })
}

pub(crate) fn document(paths: Value, schemas: Value) -> Value {
    json!({"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}})
}

/// A document whose one operation is a `POST` named `it`.
pub(crate) fn posting(path: &str, mut operation: Value, schemas: Value) -> Value {
    operation["operationId"] = "it".into();
    document(json!({path: {"post": operation}}), schemas)
}

pub(crate) fn body(media_type: &str, schema: Value) -> Value {
    json!({"requestBody": {"required": true, "content": {media_type: {"schema": schema}}}})
}

/// A document whose one operation, `it`, takes this JSON.
pub(crate) fn taking(schema: Value, schemas: Value) -> Value {
    posting("/it", body("application/json", schema), schemas)
}

/// A document whose body has the one field `v`.
pub(crate) fn taking_field(schema: Value, schemas: Value) -> Value {
    taking(
        json!({"type": "object", "properties": {"v": schema}}),
        schemas,
    )
}

pub(crate) fn field(schema: Value, schemas: Value) -> Api {
    Api::of(taking_field(schema, schemas))
}

pub(crate) fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

pub(crate) fn routes(document: impl serde::Serialize) -> Routes {
    Routes::new(mirror(), document).unwrap()
}

/// The error of choosing all of a document.
pub(crate) fn refusal(document: impl serde::Serialize) -> String {
    let built = Routes::new(mirror(), document).and_then(|routes| routes.all().build());
    built.unwrap_err().to_string()
}

pub(crate) struct Api(pub(crate) TestClient);

impl Api {
    /// Every operation, in front of the mirror.
    pub(crate) fn of(document: impl serde::Serialize) -> Self {
        let routes = routes(document).all();
        assert_eq!(routes.skipped().unwrap(), []);
        Self::serving(routes)
    }

    pub(crate) fn serving(routes: Routes) -> Self {
        let mcp = Mcp::builder("test", "1").build(routes.build().unwrap());
        Self(TestClient::new(&mcp.unwrap()))
    }

    pub(crate) async fn tools(&self) -> Vec<Value> {
        let reply = self.0.request("tools/list", json!({})).await;
        let mut tools = reply.result()["tools"].as_array().unwrap().clone();
        tools.retain(|tool| tool["name"] != "read_more");
        for tool in &tools {
            jsonschema::draft202012::meta::validate(&tool["inputSchema"]).unwrap();
        }
        tools
    }

    pub(crate) async fn names(&self) -> Vec<String> {
        let name = |tool: &Value| tool["name"].as_str().unwrap().to_owned();
        let mut names: Vec<_> = self.tools().await.iter().map(name).collect();
        names.sort();
        names
    }

    pub(crate) async fn tool(&self, name: &str) -> Value {
        let mut tools = self.tools().await.into_iter();
        tools.find(|tool| tool["name"] == name).unwrap()
    }

    /// The input schema of `it`.
    pub(crate) async fn schema(&self) -> Value {
        self.tool("it").await["inputSchema"].take()
    }

    pub(crate) async fn arguments(&self) -> Vec<String> {
        keys(&self.schema().await["properties"])
    }

    /// The request that a call of `it` sends.
    pub(crate) async fn sent(&self, arguments: Value) -> Value {
        self.0.call("it", arguments).await.structured().clone()
    }

    pub(crate) async fn sent_json(&self, arguments: Value) -> Value {
        serde_json::from_str(self.sent(arguments).await["body"].as_str().unwrap()).unwrap()
    }

    pub(crate) async fn refused(&self, arguments: Value) -> String {
        self.0.call("it", arguments).await.tool_error()
    }
}

pub(crate) fn keys(object: &Value) -> Vec<String> {
    let members = object.as_object().into_iter().flatten();
    members.map(|(key, _)| key.clone()).collect()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}
