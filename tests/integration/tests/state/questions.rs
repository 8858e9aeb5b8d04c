use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use mcp_axum::input::{Answer, Sampling};
use mcp_axum::{Error, Input, Limits, Mcp, McpBuilder, McpRouter, Prompt, Resource, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{STRANGERS, accepted, builder, client, client_as, keyless, retry};

#[derive(Deserialize, JsonSchema)]
struct Size {
    #[schemars(range(max = 10))]
    size: u8,
    note: Option<String>,
}

async fn size(input: Input) -> String {
    match input.elicit::<Size>("size", "How large?").await {
        Answer::Accepted(Size { size, note }) => format!("{size} {note:?}"),
        Answer::Declined => "declined".to_owned(),
        Answer::Cancelled => "cancelled".to_owned(),
        _ => unreachable!(),
    }
}

async fn two_rounds(input: Input, _: Json<Value>) -> Result<String, Error> {
    let rounds = input.recall::<u32>("rounds").unwrap_or_default() + 1;
    input.remember("rounds", &rounds)?;
    let size = size(input.clone()).await;
    let (sampled, roots) = tokio::join!(
        input.sample("poem", Sampling::new("A poem", 50)),
        input.roots("roots")
    );
    Ok(format!(
        "{rounds}: {size}, {}, {}",
        sampled.text(),
        roots[0].uri
    ))
}

fn endpoint(builder: McpBuilder) -> Mcp {
    let router = McpRouter::new()
        .tool(Tool::new("size", "", size))
        .tool(Tool::new("spawned", "", async |input: Input| {
            tokio::spawn(size(input)).await.unwrap()
        }))
        .tool(Tool::new("two_rounds", "", two_rounds))
        .tool(Tool::new("twin", "", two_rounds))
        .tool(Tool::new("pay", "", async |input: Input| {
            format!(
                "{:?}",
                input.open_url("pay", "Pay", "https://pay.example/1").await
            )
        }))
        .prompt(Prompt::new("size", "", size))
        .resource(Resource::new("test://size", "size", size));
    builder.build(router).unwrap()
}

#[tokio::test]
async fn a_question_has_the_form_of_its_type_and_needs_no_state() {
    let client = client(&endpoint(builder()));
    for tool in ["size", "spawned"] {
        let asked = client.call(tool, json!({})).await;
        let form = json!({
            "type": "object",
            "properties": {"size": {"type": "integer", "minimum": 0, "maximum": 10}, "note": {"type": "string"}},
            "required": ["size"],
        });
        assert_eq!(asked.result()["resultType"], "input_required");
        assert_eq!(
            asked.result()["inputRequests"]["size"]["params"]["requestedSchema"],
            form
        );
        assert!(asked.result().get("requestState").is_none());
    }
}

#[tokio::test]
async fn every_action_reaches_the_handler() {
    let mcp = endpoint(builder());
    for (answer, text) in [
        (accepted(json!({"size": 3, "note": "x"})), "3 Some(\"x\")"),
        (accepted(json!({"size": 3.0, "note": null})), "3 None"),
        (json!({"action": "decline"}), "declined"),
        (json!({"action": "cancel", "content": null}), "cancelled"),
    ] {
        assert_eq!(
            client(&mcp)
                .answer("size", answer)
                .call("size", json!({}))
                .await
                .text(),
            text
        );
    }
}

#[tokio::test]
async fn prompts_and_resources_can_ask() {
    let client = client(&endpoint(builder())).accept("size", json!({"size": 1}));
    assert_eq!(client.read("test://size").await.text(), "1 None");
    let prompt = client.request("prompts/get", json!({"name": "size"})).await;
    assert_eq!(prompt.result()["messages"][0]["content"]["text"], "1 None");
}

#[tokio::test]
async fn a_malformed_answer_is_refused_by_name() {
    let mcp = endpoint(builder());
    for (answer, cause) in [
        (json!(null), "object"),
        (json!({"action": "yes"}), "`action`"),
        (accepted(json!({"size": 11})), "10"),
        (accepted(json!({})), "`size` is required"),
    ] {
        let reply = client(&mcp)
            .answer("size", answer)
            .call("size", json!({}))
            .await;
        let message = reply.error()["message"].as_str().unwrap();
        assert_eq!(reply.error()["code"], -32602);
        assert!(
            message.contains("inputResponses.size") && message.contains(cause),
            "{message}"
        );
    }
}

#[tokio::test]
async fn an_undeclared_capability_is_a_400_that_names_it() {
    let mcp = endpoint(builder());
    for (tool, declared, required) in [
        ("size", json!({}), json!({"elicitation": {"form": {}}})),
        (
            "size",
            json!({"elicitation": {"url": {}}}),
            json!({"elicitation": {"form": {}}}),
        ),
        (
            "pay",
            json!({"elicitation": {}}),
            json!({"elicitation": {"url": {}}}),
        ),
        (
            "two_rounds",
            json!({"elicitation": {}, "roots": {}}),
            json!({"sampling": {}}),
        ),
    ] {
        let reply = client(&mcp)
            .capabilities(declared)
            .accept("size", json!({"size": 1}))
            .call(tool, json!({}))
            .await;
        assert_eq!(
            (reply.status(), &reply.error()["code"]),
            (StatusCode::BAD_REQUEST, &json!(-32021))
        );
        assert_eq!(reply.error()["data"]["requiredCapabilities"], required);
    }
}

#[tokio::test]
async fn answers_and_values_carry_over_rounds_and_instances() {
    let (one, other) = (client(&endpoint(builder())), client(&endpoint(builder())));
    let first = one.call("two_rounds", json!({"a": 1, "b": 2})).await;
    let answers = json!({"size": accepted(json!({"size": 2})), "never asked": 5});
    let second = retry(
        &other,
        "two_rounds",
        json!({"b": 2.0, "a": 1}),
        &first,
        answers,
    )
    .await;
    assert_eq!(
        second.result()["inputRequests"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["poem", "roots"]
    );

    let poem =
        json!({"role": "assistant", "model": "m", "content": [{"type": "text", "text": "Roses"}]});
    let third = retry(
        &one,
        "two_rounds",
        json!({"a": 1, "b": 2}),
        &second,
        json!({"poem": poem}),
    )
    .await;
    assert_eq!(
        third.result()["inputRequests"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["roots"]
    );
    let last = retry(
        &other,
        "two_rounds",
        json!({"a": 1, "b": 2}),
        &third,
        json!({"roots": {"roots": [{"uri": "file:///w"}]}}),
    )
    .await;
    assert_eq!(last.text(), "4: 2 None, Roses, file:///w");
}

#[tokio::test]
async fn state_opens_only_for_the_request_that_it_was_sealed_for() {
    let mcp = endpoint(builder());
    let asked = client(&mcp).call("two_rounds", json!({"a": 1})).await;
    let brief = endpoint(builder().limits(Limits::default().input_time(Duration::from_millis(1))));
    let expired = client(&brief).call("two_rounds", json!({"a": 1})).await;
    tokio::time::sleep(Duration::from_millis(5)).await;

    let mut refusals = vec![
        retry(
            &client(&mcp),
            "two_rounds",
            json!({"a": 2}),
            &asked,
            json!({}),
        )
        .await,
        retry(
            &client(&mcp),
            "two_rounds",
            json!({"a": 1, "b": null}),
            &asked,
            json!({}),
        )
        .await,
        retry(&client(&mcp), "twin", json!({"a": 1}), &asked, json!({})).await,
        retry(
            &client(&mcp),
            "two_rounds",
            json!({"a": 1}),
            &expired,
            json!({}),
        )
        .await,
        retry(
            &client(&endpoint(keyless().sealing_key([8; 32]))),
            "two_rounds",
            json!({"a": 1}),
            &asked,
            json!({}),
        )
        .await,
    ];
    for stranger in STRANGERS {
        refusals.push(
            retry(
                &client_as(&mcp, stranger),
                "two_rounds",
                json!({"a": 1}),
                &asked,
                json!({}),
            )
            .await,
        );
    }
    for state in [
        json!(format!(
            "{}A",
            asked.result()["requestState"].as_str().unwrap()
        )),
        json!(""),
        json!(7),
    ] {
        refusals.push(
            client(&mcp)
                .request(
                    "tools/call",
                    json!({"name": "two_rounds", "arguments": {"a": 1}, "requestState": state}),
                )
                .await,
        );
    }
    assert_eq!(refusals[0].error()["code"], -32602);
    assert!(
        refusals
            .iter()
            .all(|refusal| refusal.message() == refusals[0].message()),
        "{refusals:#?}"
    );
}
