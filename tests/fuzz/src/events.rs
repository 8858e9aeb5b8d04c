//! The target for the Events extension. It has no webhooks, so nothing is sent anywhere.

use mcp_axum::testing::TestClient;
use mcp_axum::{Limits, McpRouter};
use mcp_axum_events::{Emitter, Event, EventType, Events};
use serde_json::{Value, json};

use crate::support::builder;
use crate::{assert_no_fault, block_on, edited, lines};

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Note {}

impl Event for Note {
    const NAME: &'static str = "note";
}

thread_local! {
    /// With a cursor from before the one event that there is.
    static POLLER: (TestClient, String) = block_on(async {
        let events = Events::new().event(EventType::<Note>::new("")).without_webhooks();
        let builder = builder().limits(Limits::default().without_quotas());
        let mcp = builder.events(events).build(McpRouter::new()).unwrap();
        let client = TestClient::new(&mcp);
        let first = client.request("events/poll", json!({"name": Note::NAME})).await;
        Emitter::new(&mcp).emit(&Note {}).await.unwrap();
        (client, first.result()["cursor"].as_str().unwrap().to_owned())
    });
}

/// Where to edit a real cursor, how many characters to take out, the text to put in, and `params`.
pub fn events(input: &[u8]) {
    let [at, removed, rest @ ..] = input else {
        return;
    };
    let [inserted, params] = lines(rest);
    POLLER.with(|(client, real)| {
        let cursor = edited(real, *at, *removed, &inserted);
        let poll = json!({"name": Note::NAME, "cursor": cursor});
        let reply = block_on(client.request("events/poll", poll));
        assert_no_fault(&reply);
        let result = &reply.message()["result"];
        let is_followed = result["truncated"] == false && result["events"][0].is_object();
        assert_eq!(is_followed, cursor.trim() == real);
        let params = params.parse().ok();
        if let Some(params) = params.filter(|it: &Value| it.is_object() && it["_meta"].is_null()) {
            assert_no_fault(&block_on(client.request("events/poll", params)));
        }
    });
}
