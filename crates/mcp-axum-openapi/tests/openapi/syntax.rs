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
        ("a: 1\n<<<<<<< HEAD\nb: 2", "line 3", "merge conflict"),
        ("a: 1\n// Mine.\nb: 2", "line 3", "starts with `#`"),
        ("a: 1\nb:2\nc: 3", "line 3", "needs `: ` after it"),
        ("a: [Beta] Get it", "line 2", "starts with a mark"),
        ("a: - Get it", "line 2", "starts with a mark"),
        ("a: 'It's so'", "line 2", "close the quote"),
        ("a: b\u{1b}[0m", "line 2", "control character"),
        ("a:\n  b: c\n\td: e", "line", "with spaces"),
        (
            "paths:\n  /a:\n  get: {}",
            "#/paths/get",
            "indent the operation",
        ),
        ("paths: {/a: {$ref: “#/b”}}", "#/paths/~1a", "curly quotes"),
        (
            "paths: {/a: {get: {parameters: [$ref: '#/components/parameters/A']}}}\ncomponents: {parameters: {$ref: ./all.yaml}}",
            "`./all.yaml`",
            "bundle",
        ),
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

#[tokio::test]
async fn slips_of_the_hand_are_read_as_meant() {
    let api = Api::of(
        "
openapi: 3.1.0
paths:
  /a:
    GET:
      operationId: it
      summary: Get Ticket
      description: Get a ticket. It is whole.
      parameters:
        - name: state
          in: query
          required: yes
          schema:
            type: string
            enum: open, closed
",
    );
    let tool = api.tool("it").await;
    assert_eq!(
        [&tool["title"], &tool["description"]],
        ["Get Ticket", "Get a ticket. It is whole."]
    );
    let schema = &tool["inputSchema"];
    assert_eq!(schema["required"][0], "state");
    assert_eq!(
        schema["properties"]["state"]["description"],
        "Its `enum` is open, closed."
    );
}

#[tokio::test]
async fn a_default_stands_in_only_if_its_schema_allows_it() {
    let api = Api::of(
        "
openapi: 3.1.0
paths:
  /a:
    post:
      operationId: it
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [page, size, kind, tags]
              properties:
                page: {type: integer, minimum: 1, default: 0}
                size: {type: integer, default: many}
                kind: {$ref: '#/components/schemas/Kind'}
                tags: {type: array, default: new}
components: {schemas: {Kind: {type: string, default: bug}}}
",
    );
    assert_eq!(
        api.tool("it").await["inputSchema"]["required"],
        serde_json::json!(["page", "size"])
    );
    let sent = api.sent(serde_json::json!({"page": 1, "size": 2})).await;
    assert_eq!(
        sent["body"],
        r#"{"kind":"bug","page":1,"size":2,"tags":["new"]}"#
    );
}
