use crate::support::{Api, assert_has, refusal};

#[test]
fn a_fault_in_yaml_has_its_place_and_cause() {
    for (text, place, cause) in [
        ("paths:\n\t/a: {}", "line 3 column 2", "indent with spaces"),
        (
            "info:\n  title: a: b",
            "line 3 column 11",
            "near `title: a: b`",
        ),
        (
            "paths:\n  /a:\n    get: {}\n   post: {}",
            "line 5 column 4",
            "indentation",
        ),
        (
            "paths: {}\npaths: {}",
            "line 3 column 1",
            "duplicate mapping key `paths`",
        ),
        ("content:\n  */*: {}", "line 3 column 3", "in quotes"),
        (r#"pattern: "\d+""#, "line 2 column 10", "single quotes"),
        (
            "---\nopenapi: 3.1.0",
            "line 3 column 1",
            "a second YAML document",
        ),
        (
            "paths: {/a: {get: {parameters: [{$ref: #/b\n}]}}}",
            "get/parameters/0",
            "`#` starts a comment",
        ),
        (
            "paths: !include paths.yaml",
            "#/paths",
            r#"an object, and is "paths.yaml""#,
        ),
        ("a:\u{a0}1\nb: 2", "line", "no-break space"),
        ("```", "line 2", "Markdown"),
        ("Paths: {}", "at #", "it has no `paths`"),
    ] {
        let refusal = refusal(format!("openapi: 3.1.0\n{text}\n"));
        assert_has(&refusal, place);
        assert_has(&refusal, cause);
    }
}

#[test]
fn a_fault_in_json_has_its_place_and_cause() {
    for (text, place, cause) in [
        (
            "{\n\"é\": 1 \"b\": 2}",
            "line 2 column 8",
            "a comma is missing",
        ),
        ("// Mine.\n{}", "line 1 column 1", "no comments"),
        (
            "{“openapi”: 1}",
            "line 1 column 2",
            "straight double quotes",
        ),
        ("{\u{a0}\"a\": 1}", "line 1 column 2", "special space"),
        (r#"{"a": "\d"}"#, "line 1 column 9", "backslash"),
        (r#"{"a": ["#, "line 1", "cut off"),
        ("<!doctype html>", "line 1", "HTML"),
    ] {
        assert_has(&refusal(text), place);
        assert_has(&refusal(text), cause);
    }
}

#[tokio::test]
async fn yaml_may_start_with_a_brace() {
    let api = Api::of("{openapi: 3.1.0, paths: {/a: {get: {operationId: it}}}}");
    assert_eq!(api.names().await, ["it"]);
}
