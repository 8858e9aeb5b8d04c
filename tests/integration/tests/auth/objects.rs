//! "Not yours" is answered exactly as "not there".

use axum::Json;
use mcp_axum::auth::Owned;
use mcp_axum::{Error, Mcp, McpRouter, Principal, Resource, Tool};
use serde_json::json;

use crate::support::*;

struct Invoice {
    tenant: &'static str,
}

impl Owned for Invoice {
    const NOUN: &'static str = "invoice";

    fn belongs_to(&self, who: &Principal) -> bool {
        who.tenant() == Some(self.tenant)
    }
}

async fn invoice(who: Principal, Json(Id { id }): Json<Id>) -> Result<&'static str, Error> {
    let tenant = [("1", "acme"), ("2", "globex")]
        .into_iter()
        .find(|row| row.0 == id);
    Ok(who
        .own(tenant.map(|(_, tenant)| Invoice { tenant }))?
        .tenant)
}

fn invoices() -> Mcp {
    let entries = McpRouter::new()
        .tool(Tool::new("invoice", "Get an invoice.", invoice))
        .resource(Resource::new("invoices://{id}", "invoice", invoice));
    protected().build(entries).unwrap()
}

#[tokio::test]
async fn a_tool_gives_one_reply_for_anothers_object_and_a_missing_one() {
    let client = client(&invoices(), alice());
    let get = async |id| client.call("invoice", json!({"id": id})).await;
    let (own, theirs, missing) = (get("1").await, get("2").await, get("3").await);
    assert_eq!(own.text(), "acme");
    assert_eq!(theirs.tool_error(), "invoice not found");
    assert_eq!(theirs.message(), missing.message());
    assert_eq!(
        (theirs.status(), theirs.headers()),
        (missing.status(), missing.headers())
    );
}

#[tokio::test]
async fn anothers_resource_is_answered_as_a_uri_that_matches_nothing() {
    let client = client(&invoices(), alice());
    let read = async |uri| {
        client
            .read(uri)
            .await
            .error()
            .to_string()
            .replace(uri, "URI")
    };
    assert_eq!(read("invoices://2").await, read("invoices://3").await);
    assert_eq!(read("invoices://2").await, read("nothing://2").await);

    let uris = ["invoices://1", "invoices://2", "invoices://3"];
    assert_eq!(subscribable(&client, &uris).await, json!(["invoices://1"]));
}

#[tokio::test]
async fn only_the_token_says_who_is_calling() {
    let client = client(&invoices(), alice()).header("x-tenant", "globex");
    let posing = json!({"id": "2", "tenant": "globex"});
    let refusal = client.call("invoice", posing).await.tool_error();
    assert!(refusal.contains("unknown argument 'tenant'"), "{refusal}");
    let arguments = json!({"id": "2"});
    let params = json!({"name": "invoice", "arguments": arguments, "_meta": {"tenant": "globex"}});
    assert_eq!(
        client.request("tools/call", params).await.tool_error(),
        "invoice not found"
    );
}
