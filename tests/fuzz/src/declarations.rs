//! Targets whose input declares entries: a document, a skill, or a customer's tool.

use std::sync::{Arc, Mutex};

use axum::Router;
use mcp_axum::route::App;
use mcp_axum::search::Search;
use mcp_axum::testing::TestClient;
use mcp_axum::toolset::Resolver;
use mcp_axum::{McpRouter, Tool};
use mcp_axum_openapi::Routes;
use mcp_axum_skills::Skills;
use serde_json::{Value, json};

use crate::support::{OneToken, TOKEN, builder};
use crate::{assert_no_fault, block_on, lines, object};

/// Arguments for every tool, and then a document.
pub fn openapi(input: &[u8]) {
    let [arguments, document] = lines(input);
    let paths = Arc::<Mutex<Vec<String>>>::default();
    let seen = paths.clone();
    let app = Router::new().fallback(async move |uri: http::Uri| {
        seen.lock().unwrap().push(uri.path().to_owned());
    });
    let read = |document: &str| {
        let routes = Routes::new(App::new(app.clone()), document).ok()?;
        // The endpoint has a tool of this name.
        let tools = routes.all().except(|it| it.name() == "read_more").build();
        let mcp = builder().build(tools.ok()?);
        Some(TestClient::new(
            &mcp.expect("what was read as tools builds"),
        ))
    };
    let list = |client: &TestClient| {
        block_on(client.request("tools/list", json!({}))).result()["tools"].clone()
    };
    let client = read(&document);
    let tools = client.as_ref().map(list);
    if !document.contains('\r') {
        let saved_on_windows = format!("\u{feff}{}", document.replace('\n', "\r\n"));
        assert_eq!(read(&saved_on_windows).as_ref().map(list), tools);
    }
    let Some((client, tools)) = client.zip(tools) else {
        return;
    };
    let arguments = object(&arguments);
    block_on(async {
        for tool in tools.as_array().unwrap() {
            let (name, arguments) = (tool["name"].as_str().unwrap(), arguments.clone());
            assert_no_fault(&client.call(name, arguments.unwrap_or(json!({}))).await);
        }
    });
    let climbs = |path: &String| path.split('/').any(|segment| segment == "..");
    assert!(document.contains("..") || !paths.lock().unwrap().iter().any(climbs));
}

/// The path of a further file, and then a `SKILL.md`.
pub fn skills(input: &[u8]) {
    let [path, text] = lines(input);
    let skills = Skills::new().file("greeting/SKILL.md", &text);
    let Ok(router) = skills.file(format!("greeting/{path}"), "other").build() else {
        return;
    };
    let mcp = builder()
        .build(router)
        .expect("what was read as skills builds");
    block_on(async {
        let client = TestClient::new(&mcp);
        let own = client.read("skill://greeting/SKILL.md").await;
        assert_eq!(own.result()["contents"][0]["text"], text);
        let list = client.request("resources/list", json!({})).await;
        for file in list.result()["resources"].as_array().unwrap() {
            let uri = file["uri"].as_str().unwrap();
            assert!(uri.starts_with("skill://greeting/") && !uri.contains("/../"));
            client.read(uri).await.result();
        }
    });
}

/// The query of the URL, words to describe and search by, arguments, and a customer's schema.
pub fn toolsets(input: &[u8]) {
    let [query, words, arguments, schema] = lines(input);
    let (description, schema) = (words.clone(), schema.parse().unwrap_or(Value::Null));
    let resolver = Resolver::new(move |_| {
        let own = Tool::new("own", &description, async || "ran").input_schema(schema.clone());
        std::future::ready(Ok(McpRouter::new().tool(own.toolset("mine"))))
    });
    let hidden = Tool::new("hidden", &words, async || "ran").visible_if(|_| false);
    let mcp = builder()
        .auth(OneToken("http://localhost/mcp"))
        .toolsets(resolver.owner(|who| Some(who.subject().into())))
        .narrow_by_url()
        .search(Search::new())
        .build(McpRouter::new().tool(hidden))
        .unwrap();
    let path = Some(format!("/mcp?{query}")).filter(|path| path.parse::<http::Uri>().is_ok());
    let client = TestClient::new(&mcp).token(TOKEN);
    let client = client.path(path.unwrap_or("/mcp".into()));
    block_on(async {
        let found = client.call("search_tools", json!({"query": words})).await;
        assert_no_fault(&found);
        let tools = found.message()["result"]["structuredContent"]["tools"].as_array();
        assert!(
            tools
                .into_iter()
                .flatten()
                .all(|tool| tool["name"] == "own")
        );
        let arguments = object(&arguments);
        assert_no_fault(&client.call("own", arguments.unwrap_or(json!({}))).await);
    });
}
