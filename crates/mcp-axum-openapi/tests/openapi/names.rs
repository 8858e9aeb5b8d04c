use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::{Api, document, routes};

/// The tools' names, by the description of each: the method and path.
async fn names(ids: &[Option<&str>]) -> BTreeMap<String, String> {
    let item = |(at, id)| {
        (
            format!("/p{at}/{{id}}"),
            json!({"get": {"operationId": id}}),
        )
    };
    let paths: Value = ids.iter().enumerate().map(item).collect();
    let tools = Api::of(document(paths, json!({}))).tools().await;
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let pair = |tool: &Value| (text(&tool["description"]), text(&tool["name"]));
    tools.iter().map(pair).collect()
}

#[tokio::test]
async fn names_are_distinct_portable_and_stable() {
    let long = ["a", "b", "c"].map(|end| format!("{}{end}", "x".repeat(89)));
    let first = [
        None,
        Some("list pets"),
        Some("pets.list"),
        Some(&*long[1]),
        Some(&*long[2]),
    ];
    let later = [
        Some("list_pets"),
        Some("pets/list"),
        Some(&*long[0]),
        Some("一覧"),
        Some(""),
    ];
    let twice = [Some("list"), Some("list")];
    let before = names(&first).await;
    let after = names(&[&first[..], &later, &twice].concat()).await;

    assert_eq!(after.values().collect::<BTreeSet<_>>().len(), 12);
    for name in after.values() {
        let is_portable = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        assert!(is_portable && name.len() <= 64, "{name}");
    }
    for (operation, name) in &before {
        assert_eq!(after[operation], *name);
    }
}

/// Prompts and permissions hold these names, so the rule can never change.
#[tokio::test]
async fn the_rule_for_names_is_frozen() {
    let names = names(&[
        Some("getPet-2"),
        Some("pets.list"),
        None,
        Some(&"x".repeat(65)),
    ])
    .await;
    let cut = format!("{}_9537c5fdf120", "x".repeat(51));
    let expected = ["getPet-2", "pets_list_1e5543", "get_p2_id_55d94c", &cut];
    assert_eq!(names.values().collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn descriptions_and_hints_come_from_the_operation() {
    let item = json!({
        "summary": "Pets.",
        "get": {"operationId": "get", "summary": "Read.", "description": "All of it."},
        "put": {"operationId": "put", "summary": "Write", "description": "Write it."},
        "post": {"operationId": "post"},
        "delete": {"operationId": "delete", "summary": "Drop.", "deprecated": true},
    });
    let api = Api::of(document(json!({"/pets": item}), json!({})));
    for (name, description, read_only, idempotent) in [
        ("get", "Read.\n\nAll of it.", true, None),
        ("put", "Write it.", false, Some(true)),
        ("post", "Pets.", false, Some(false)),
        ("delete", "Deprecated. Drop.", false, Some(true)),
    ] {
        let tool = api.tool(name).await;
        let hint = |name: &str| tool["annotations"][name] == true;
        assert_eq!(tool["description"], description);
        assert_eq!(hint("readOnlyHint"), read_only, "{name}");
        assert!(
            idempotent.is_none_or(|it| it == hint("idempotentHint")),
            "{name}"
        );
    }
    assert_eq!(
        api.tool("delete").await["annotations"]["destructiveHint"],
        true
    );
}

#[tokio::test]
async fn a_head_with_the_id_of_its_get_leaves_it_the_name() {
    let same = json!({"operationId": "health"});
    let document = document(json!({"/up": {"get": same, "head": same}}), json!({}));
    let names = Api::serving(routes(document).all().operation("health"))
        .names()
        .await;
    assert!(names[0].starts_with("head_up_"));
    assert_eq!(names[1], "health");
}
