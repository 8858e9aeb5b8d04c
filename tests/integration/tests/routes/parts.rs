//! Reading all the parts of a reply loses nothing, and each is within the budget.

use mcp_axum::route::Route;
use mcp_axum::testing::TestClient;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::*;

fn parts_of(
    media_type: &'static str,
    body: &str,
    budget: usize,
    schema: Option<Value>,
) -> Vec<Value> {
    let route = schema
        .into_iter()
        .fold(Route::get("/"), Route::output_schema);
    let client = TestClient::new(&endpoint(
        tool(answering(media_type, body), route).reply_budget(budget),
    ));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let parts = runtime
        .block_on(async { all_parts(&client, client.call("t", json!({})).await.result()).await });
    for part in &parts {
        assert!(
            part.to_string().len() <= budget,
            "{} bytes: {part}",
            part.to_string().len()
        );
    }
    parts
}

fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof!["[a-z ]{0,30}", r#"[a\\"\n\u{1}é😀\u{2028}nu]{1,6}"#];
    (piece, prop_oneof![12 => 1..3_usize, 1 => 100..700_usize])
        .prop_map(|(piece, times)| piece.repeat(times))
}

fn json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from)
    ];
    let name = || prop_oneof![200 => "[a-z.\"é]{0,8}", 1 => "k{600,900}"];
    leaf.prop_recursive(5, 150, 12, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..14).prop_map(Value::from),
            btree_map(name(), inner.clone(), 0..14).prop_map(Value::from_iter),
            (vec(any::<u16>(), 0..400), inner).prop_map(|(numbers, one)| json!([numbers, one])),
        ]
    })
}

/// As Python writes JSON.
fn in_ascii(json: &str) -> String {
    let escape = |unit| match u8::try_from(unit) {
        Ok(byte @ ..0x80) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}

fn without(value: Value, path: &[&str]) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|it| without(it, path)).collect(),
        Value::Object(mut members) => {
            if let Some(member) = members.remove(path[0]).filter(|_| path.len() > 1) {
                members.insert(path[0].to_owned(), without(member, &path[1..]));
            }
            members.into()
        }
        other => other,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..ProptestConfig::default() })]

    #[test]
    fn json_of_any_shape_comes_back_whole(whole in json(), budget in 2000..4000_usize, layout in 0..3, has_schema: bool) {
        let body = match layout {
            0 => whole.to_string(),
            1 => format!("{whole:#}"),
            _ => in_ascii(&whole.to_string()),
        };
        let parts = parts_of("application/json", &body, budget, has_schema.then(|| json!({})));
        prop_assert_eq!(joined(&parts), whole);
    }

    #[test]
    fn omitting_a_field_changes_nothing_else(inner in json(), is_pretty: bool) {
        let whole = json!([{"a": inner, "x": inner}, inner, [{"x": 1, "b": [inner, {"x": {}}]}]]);
        let body = if is_pretty { format!("{whole:#}") } else { whole.to_string() };
        let shaped = tool(answering_json(body), Route::get("/").omit(["x", "b.x"])).without_reply_budget();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let reply = runtime.block_on(TestClient::new(&endpoint(shaped)).call("t", json!({})));
        prop_assert_eq!(reply.structured(), &without(without(whole, &["x"]), &["b", "x"]));
    }

    #[test]
    fn any_text_comes_back_whole(lines in vec(text(), 1..60), budget in 2000..4000_usize) {
        let whole = format!("Log\n{}", lines.join("\n"));
        let parts = parts_of("text/plain", &whole, budget, None);
        prop_assert_eq!(parts.iter().map(|part| block(part, 0)).collect::<String>(), whole);
    }
}

#[test]
fn awkward_shapes_come_back_whole() {
    let wide: Value = (0..3000).map(|at| (format!("field{at}"), at)).collect();
    let deep = (0..100).fold(json!("x".repeat(9000)), |inner, _| json!([inner]));
    let two_lists =
        json!({"a": vec![1; 5000], "b": vec![vec![2; 3000]; 2], "c": "\\".repeat(9000)});
    for whole in [
        wide,
        deep,
        two_lists,
        json!("😀".repeat(5000)),
        json!({"k".repeat(9000): 1}),
    ] {
        let parts = parts_of(
            "application/json",
            &in_ascii(&whole.to_string()),
            4000,
            None,
        );
        assert!(parts.len() > 2 && parts.len() < 60, "{}", parts.len());
        assert_eq!(joined(&parts), whole);
    }
}

#[test]
fn a_list_is_cut_at_whole_items_and_text_at_lines() {
    let whole = comments(300);
    let parts = parts_of("application/json", &whole.to_string(), 32_000, None);
    let mut next = 0;
    for (at, part) in parts.iter().enumerate() {
        let json: Value = serde_json::from_str(block(part, 0)).unwrap();
        assert_eq!(json.get("total").is_some(), at == 0);
        for comment in json["comments"].as_array().unwrap() {
            assert_eq!(*comment, whole["comments"][next]);
            next += 1;
        }
        assert!(
            next == 300
                || block(part, 1).contains(&format!("after item {next} of 300 in `comments`"))
        );
    }
    assert_eq!((next, parts.len()), (300, 5));

    let parts = parts_of("text/csv", &"one,two,three\n".repeat(9000), 32_000, None);
    assert!(
        parts
            .iter()
            .all(|part| block(part, 0).starts_with("one,") && block(part, 0).ends_with("three\n"))
    );
    assert!(block(&parts[0], 1).contains("of 9000"));
}

#[test]
fn text_of_an_application_type_has_a_budget_too() {
    let whole = "one,two\n".repeat(2000);
    for media_type in ["application/csv", "application/javascript"] {
        let parts = parts_of(media_type, &whole, 4000, None);
        assert_eq!(
            parts.iter().map(|part| block(part, 0)).collect::<String>(),
            whole
        );
    }
}

#[test]
fn numbers_stay_as_they_were_written() {
    let body = format!("[{}0]", "123456789012345678901234567890.10,".repeat(200));
    let parts = parts_of("application/json", &body, 2000, None);
    let found = parts.iter().map(|part| {
        block(part, 0)
            .matches("123456789012345678901234567890.10")
            .count()
    });
    assert_eq!(found.sum::<usize>(), 200);
}
