//! Who is told of a skill.

use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpBuilder, McpRouter};
use mcp_axum_skills::Skills;
use serde_json::{Value, json};

use crate::support::{caller, open, protected, skill_md, uris};

fn skills() -> Skills {
    let names = ["hidden", "open", "plain", "scoped"];
    names.iter().fold(Skills::new(), |skills, name| {
        skills
            .file(format!("team/{name}/SKILL.md"), skill_md(name))
            .file(format!("team/{name}/inner/SKILL.md"), skill_md("inner"))
    })
}

fn endpoint(builder: McpBuilder) -> Mcp {
    let skills = skills()
        .skill("team/hidden", |it| {
            it.visible_if(|who| who.subject() == "bob")
        })
        .skill("team/open/", |it| it.public())
        .each(|it| match it.path() {
            "team/scoped" => it.scope("billing"),
            _ => it,
        });
    builder.anonymous().build(skills.build().unwrap()).unwrap()
}

/// The status and the error of each way to ask for a skill, with its name blanked.
async fn uses(client: &TestClient, name: &str) -> Vec<(u16, String)> {
    let mut outcomes = Vec::new();
    for folder in ["", "/inner"] {
        for (method, file) in [
            ("skills/get", "/SKILL.md"),
            ("resources/read", "/SKILL.md"),
            ("resources/directory/read", ""),
        ] {
            let uri = format!("skill://team/{name}{folder}{file}");
            let reply = client.request(method, json!({"uri": uri})).await;
            let error = reply.message()["error"].to_string().replace(name, "");
            outcomes.push((reply.status().as_u16(), error));
        }
    }
    outcomes
}

/// The skills in `skills/list`, which must be those in their parent directory.
async fn listed(client: &TestClient) -> Vec<String> {
    let names = |entries: &Value| {
        let uris = uris(entries).into_iter();
        let mut names: Vec<_> = uris
            .map(|uri| uri.split('/').nth(3).unwrap().to_owned())
            .collect();
        names.dedup();
        names
    };
    let list = client.request("skills/list", json!({})).await;
    assert_eq!(list.result()["cacheScope"], "private");
    let team = json!({"uri": "skill://team"});
    let folder = client.request("resources/directory/read", team).await;
    let listed = names(&list.result()["skills"]);
    assert_eq!(names(&folder.result()["resources"]), listed);
    listed
}

#[tokio::test]
async fn lists_hold_what_the_caller_can_read() {
    let mcp = endpoint(protected());
    assert_eq!(listed(&TestClient::new(&mcp)).await, ["open"]);
    assert_eq!(listed(&caller(&mcp, "ann", &[])).await, ["open", "plain"]);
    let bob = caller(&mcp, "bob", &["billing"]);
    let all = ["hidden", "open", "plain", "scoped"];
    assert_eq!(listed(&bob).await, all);
    for name in all {
        assert_eq!(uses(&bob, name).await, vec![(200, "null".to_owned()); 6]);
    }
}

#[tokio::test]
async fn a_missing_scope_or_token_gets_a_challenge_on_every_method() {
    let mcp = endpoint(protected());
    let (ann, stranger) = (caller(&mcp, "ann", &[]), TestClient::new(&mcp));
    for (client, name, status) in [(&ann, "scoped", 403), (&stranger, "plain", 401)] {
        let statuses: Vec<_> = uses(client, name).await.iter().map(|it| it.0).collect();
        assert_eq!(statuses, [status; 6]);
    }
    let uri = json!({"uri": "skill://team/scoped/SKILL.md"});
    let refused = ann.request("skills/get", uri).await;
    let challenge = refused.headers()["www-authenticate"].to_str().unwrap();
    assert!(challenge.contains("billing"), "{challenge}");
}

#[tokio::test]
async fn a_hidden_skill_looks_like_one_that_does_not_exist() {
    let mcp = endpoint(protected().hide_unauthorized());
    for client in [caller(&mcp, "ann", &[]), TestClient::new(&mcp)] {
        let absent = uses(&client, "nothing").await;
        assert!(absent.iter().all(|(_, error)| error.contains("-32602")));
        assert_eq!(uses(&client, "hidden").await, absent);
        assert_eq!(uses(&client, "scoped").await, absent);
        let files = client.request("resources/list", json!({})).await;
        let files = files.result().to_string();
        assert!(!files.contains("hidden") && !files.contains("scoped"));
    }
}

#[test]
fn a_setting_that_would_not_hold_is_an_error() {
    let scoped = |path| skills().skill(path, |it| it.scope("billing")).build();
    let fault = |built: Result<McpRouter, mcp_axum_skills::Error>| built.unwrap_err().to_string();
    assert!(fault(scoped("scoped")).contains("team/plain, team/scoped"));
    assert!(fault(scoped("team/open/inner")).contains("inside the skill `team/open`"));
    let unguarded = open().build(scoped("team/scoped").unwrap());
    assert!(
        unguarded
            .unwrap_err()
            .to_string()
            .contains("no authentication")
    );
}
