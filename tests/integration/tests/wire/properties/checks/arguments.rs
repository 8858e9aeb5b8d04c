//! Request state and idempotency keys hold for the same arguments, and for no others.

use std::cell::Cell;

use axum::{Json, Router};
use mcp_axum::store::MemoryStore;
use mcp_axum::{Error, Input, Limits, McpRouter, Tool};
use mcp_axum_protocol::{code, meta};
use serde_json::{Value, json};

use super::json::meaning;
use super::send;
use crate::support::{Reply, builder, call};

/// A tool that asks for confirmation and an idempotent one. Each takes any JSON text.
pub(crate) struct Tools {
    app: Router,
    keys: Cell<u64>,
}

impl Tools {
    pub(crate) fn new() -> Self {
        async fn confirm(input: Input, _: Json<Value>) -> Result<(), Error> {
            input.confirm("sure", "Are you sure?").await
        }
        let router = McpRouter::new()
            .tool(Tool::new("confirm", "Ask first.", confirm))
            .tool(Tool::new("record", "Run once.", async |_: Json<Value>| ()).idempotent());
        let builder = builder()
            .store(MemoryStore::new())
            .limits(Limits::default().without_quotas());
        Self {
            app: builder.build(router).unwrap().router(),
            keys: Cell::new(0),
        }
    }

    /// Says whether a confirmation of `first` held for `second`.
    pub(crate) async fn check(&self, first: &str, second: &str) -> bool {
        let (Ok(a), Ok(b)) = (first.parse::<Value>(), second.parse::<Value>()) else {
            return false;
        };
        let (Some(state), Some(_)) = (self.ask(first).await, self.ask(second).await) else {
            return false;
        };
        let (a, b) = (meaning(&json!({"v": a})), meaning(&json!({"v": b})));
        let reply = self.confirm(second, Some(&state)).await;
        if a == b {
            assert_eq!(reply.text(), "Done.");
        } else {
            reply.assert_error(400, code::INVALID_PARAMS, &["requestState"]);
        }

        self.keys.set(self.keys.get() + 1);
        assert_eq!(self.record(first).await.text(), "Done.");
        let conflicts = self.record(second).await.result()["isError"] == true;
        assert_eq!(conflicts, without_nulls(&a) != without_nulls(&b));
        a == b
    }

    /// `forge` makes other text from real request state.
    pub(crate) async fn check_state(&self, forge: impl Fn(&str) -> String) {
        let state = self.ask("1").await.unwrap();
        let forged = forge(&state);
        let reply = self.confirm("1", Some(&forged)).await;
        let ran = reply.last()["result"]["content"][0]["text"] == "Done.";
        assert_eq!(ran, forged.trim() == state, "{reply:?}");
    }

    /// The state of the question. Some JSON is refused, such as an object that repeats a key.
    async fn ask(&self, argument: &str) -> Option<String> {
        let reply = self.confirm(argument, None).await;
        let state = || reply.result()["requestState"].as_str().unwrap().to_owned();
        (reply.status != 400).then(state)
    }

    async fn confirm(&self, argument: &str, state: Option<&str>) -> Reply {
        let ask = call("confirm", json!({"v": "here"})).edit(|message| {
            let params = &mut message["params"];
            params["_meta"][meta::CLIENT_CAPABILITIES] = json!({"elicitation": {}});
            params["requestState"] = json!(state);
            params["inputResponses"] =
                json!({"sure": {"action": "accept", "content": {"ok": true}}});
        });
        send(&self.app, &ask.replace(r#""here""#, argument)).await
    }

    async fn record(&self, argument: &str) -> Reply {
        let key = format!("key-{}", self.keys.get());
        let ask = call("record", json!({"idempotency_key": key, "v": "here"}));
        send(&self.app, &ask.replace(r#""here""#, argument)).await
    }
}

/// A retry may leave out a member that was null.
fn without_nulls(value: &Value) -> Value {
    let mut value = value.clone();
    let mut pending = vec![&mut value];
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => {
                members.retain(|_, member| !member.is_null());
                pending.extend(members.values_mut());
            }
            _ => {}
        }
    }
    value
}
