//! What `compare` takes for a change that breaks a client.

use serde_json::{Value, json};

use crate::run::run;

fn catalogue(tools: Value) -> Value {
    json!({
        "format": 1, "revision": "2026-07-28", "revisions": ["2026-07-28"],
        "tools": tools, "prompts": [], "resources": [], "resourceTemplates": [],
    })
}

/// Each change, as `name: change`.
async fn compare(old: &Value, new: &Value) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let paths = [("old", old), ("new", new)].map(|(name, catalogue)| {
        let path = folder.path().join(name);
        std::fs::write(&path, catalogue.to_string()).unwrap();
        path.to_str().unwrap().to_owned()
    });
    let run = run(&["compare", &paths[0], &paths[1], "--json"], None).await;
    let report = run.report();
    let changes = report["breaking"].as_array().unwrap();
    assert_eq!(run.code, i32::from(!changes.is_empty()));
    let line = |it: &Value| {
        [&it["name"], &it["change"]]
            .map(|it| it.as_str().unwrap())
            .join(": ")
    };
    changes.iter().map(line).collect()
}

/// The changes when the argument, or the member of the result, called `x` changes.
async fn of_x(member: &str, old: &Value, new: &Value) -> Vec<String> {
    let [old, new] = [old, new].map(|x| {
        let schema = json!({"type": "object", "properties": {"x": x}, "$defs": x.get("$defs").unwrap_or(&json!({}))});
        let mut tool = json!({"name": "t", "inputSchema": {"type": "object", "properties": {}}});
        tool[member] = schema;
        catalogue(json!([tool]))
    });
    let mut changes = compare(&old, &new).await;
    changes.retain(|change| !change.contains("It is refused by"));
    changes
}

fn tagged(tag: &str, field: &str) -> Value {
    json!({"type": "object", "properties": {"kind": {"const": tag}, field: {"type": "number"}}, "required": ["kind", field]})
}

fn tree(name: &str, leaf: Value) -> Value {
    let reference = json!({"$ref": format!("#/$defs/{name}")});
    let node = json!({"type": "object", "properties": {"leaf": leaf, "children": {"type": "array", "items": reference}}});
    json!({"$ref": reference["$ref"], "$defs": {name: node}})
}

#[tokio::test]
async fn a_narrower_input_or_a_wider_output_breaks_and_the_reverse_does_not() {
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let object =
        |required| json!({"type": "object", "properties": {"a": text}, "required": required});
    let list = |items| json!({"type": "array", "items": items});
    let pair = |second| json!({"type": "array", "prefixItems": [text, second]});
    let map = |values| json!({"type": "object", "additionalProperties": values});
    let integer = json!({"type": "integer"});
    for (wide, narrow, of_input, of_output) in [
        (
            number.clone(),
            integer.clone(),
            "x` can no longer be of type number",
            "x` can now be of type number",
        ),
        (
            json!({"type": ["string", "null"]}),
            text.clone(),
            "x` can no longer be of type null",
            "x` can now be of type null",
        ),
        (
            json!({"enum": ["a", "b"]}),
            json!({"const": "a"}),
            r#"x` can no longer be "b""#,
            r#"x` can now be "b""#,
        ),
        (
            text.clone(),
            json!({"enum": ["a"]}),
            "x` can no longer be any string",
            "x` can now be any string",
        ),
        (
            json!({"maximum": 9}),
            json!({"maximum": 5}),
            "x` changed its `maximum` from 9 to 5",
            "x` changed its `maximum` from 5 to 9",
        ),
        (
            text.clone(),
            json!({"type": "string", "minLength": 1}),
            "x` changed its `minLength` from none to 1",
            "x` changed its `minLength` from 1 to none",
        ),
        (
            text.clone(),
            json!({"type": "string", "pattern": "a"}),
            r#"x` changed its `pattern` from none to "a""#,
            r#"x` changed its `pattern` from "a" to none"#,
        ),
        (
            object(json!([])),
            object(json!(["a"])),
            "x.a` is now required",
            "x.a` can now be missing",
        ),
        (
            list(&number),
            list(&integer),
            "x[]` can no longer be of type number",
            "x[]` can now be of type number",
        ),
        (
            pair(&number),
            pair(&integer),
            "x[1]` can no longer be of type number",
            "x[1]` can now be of type number",
        ),
        (
            map(json!(true)),
            map(json!(false)),
            "x.*` can no longer be any value",
            "x.*` can now be any value",
        ),
        (
            tree("A", number.clone()),
            tree("B", integer.clone()),
            "x.leaf` can no longer be of type number",
            "x.leaf` can now be of type number",
        ),
        (
            json!({"oneOf": [tagged("a", "size"), tagged("b", "size")]}),
            json!({"oneOf": [tagged("a", "size")]}),
            r#"x.kind` can no longer be "b""#,
            r#"x.kind` can now be "b""#,
        ),
    ] {
        assert_eq!(
            of_x("inputSchema", &wide, &narrow).await,
            [format!("t: `arguments.{of_input}")]
        );
        assert_eq!(
            of_x("outputSchema", &narrow, &wide).await,
            [format!("t: `result.{of_output}")]
        );
        assert_eq!(of_x("inputSchema", &narrow, &wide).await, [""; 0], "{wide}");
        assert_eq!(
            of_x("outputSchema", &wide, &narrow).await,
            [""; 0],
            "{wide}"
        );
    }
}

#[tokio::test]
async fn the_same_schema_written_another_way_breaks_nothing() {
    let short = json!({"type": "string", "maxLength": 5});
    for (a, b) in [
        (
            json!({"type": ["string", "null"], "maxLength": 5}),
            json!({"anyOf": [{"type": "null"}, short]}),
        ),
        (
            json!({"type": "string", "enum": ["a", "b"]}),
            json!({"oneOf": [{"const": "b"}, {"const": "a"}]}),
        ),
        (
            short.clone(),
            json!({"allOf": [{"$ref": "#/$defs/s"}], "description": "New.", "$defs": {"s": short}}),
        ),
        (
            json!({"type": "array", "items": [short]}),
            json!({"type": "array", "prefixItems": [short], "minItems": 0}),
        ),
        (
            json!({"type": "integer", "format": "int32"}),
            json!({"type": "integer", "format": "int64"}),
        ),
        (tree("A", short.clone()), tree("B", short.clone())),
        (
            json!({"oneOf": [tagged("a", "r"), tagged("b", "s")]}),
            json!({"anyOf": [tagged("b", "s"), tagged("a", "r")]}),
        ),
    ] {
        for member in ["inputSchema", "outputSchema"] {
            assert_eq!(of_x(member, &a, &b).await, [""; 0], "{b}");
            assert_eq!(of_x(member, &b, &a).await, [""; 0], "{b}");
        }
    }
}

#[tokio::test]
async fn a_property_may_be_added_and_not_removed() {
    let one = json!({"type": "object", "properties": {"a": {"type": "string"}}});
    let two =
        json!({"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "string"}}});
    for (member, root) in [("inputSchema", "arguments"), ("outputSchema", "result")] {
        assert_eq!(of_x(member, &one, &two).await, [""; 0]);
        assert_eq!(
            of_x(member, &two, &one).await,
            [format!("t: `{root}.x.b` was removed")]
        );
    }
}

#[tokio::test]
async fn a_schema_that_has_no_end_is_not_passed() {
    let reference = json!({"$ref": "#/$defs/a"});
    let endless = json!({"$ref": "#/$defs/a", "$defs": {"a": {"anyOf": [reference, reference]}}});
    let doubling = json!({"allOf": vec![json!({"anyOf": [{}, {}]}); 60]});
    for schema in [endless, doubling] {
        let changes = of_x("inputSchema", &json!({"type": "string"}), &schema).await;
        assert_eq!(
            changes,
            ["t: `arguments` changed, and is too intricate to compare"]
        );
    }
}

#[tokio::test]
async fn lost_entries_promises_and_revisions_are_named() {
    let input = json!({"type": "object", "properties": {}});
    let tool = |name: &str| json!({"name": name, "inputSchema": input});
    let mut careful = tool("kept");
    careful["annotations"] = json!({"idempotentHint": true});
    careful["outputSchema"] = json!({"type": "object"});
    let mut old = catalogue(json!([tool("gone"), careful, tool("bad.before")]));
    old["revisions"] = json!(["2026-07-28", "2025-11-25"]);
    old["prompts"] = json!([{"name": "p", "arguments": [{"name": "a"}, {"name": "b"}]}]);
    old["resources"] = json!([{"uri": "x://a", "mimeType": "text/csv"}]);
    old["resourceTemplates"] = json!([{"uriTemplate": "x://{id}"}]);
    let mut new = catalogue(json!([
        tool("kept"),
        tool("new"),
        tool("bad.before"),
        tool("bad.now")
    ]));
    new["prompts"] =
        json!([{"name": "p", "arguments": [{"name": "b", "required": true}, {"name": "c"}]}]);
    new["resources"] = json!([{"uri": "x://a", "mimeType": "text/html"}]);

    let mut changes = compare(&old, &new).await;
    assert!(changes.pop().unwrap().starts_with("bad.now: `name` is not"));
    assert_eq!(
        changes,
        [
            "2025-11-25: it is no longer spoken",
            "gone: it was removed",
            "kept: its output schema was removed",
            "kept: it is no longer safe to repeat",
            "p: `arguments.a` was removed",
            "p: `arguments.b` is now required",
            r#"x://a: its type was "text/csv", and is now "text/html""#,
            "x://{id}: it was removed",
        ]
    );
}
