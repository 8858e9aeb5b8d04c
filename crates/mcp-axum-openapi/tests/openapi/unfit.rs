//! A schema that no value fits, in a tool that can do without it.

use serde_json::json;

use crate::support::{Api, assert_has, field, posting, reference, routes, taking, taking_field};

#[tokio::test]
async fn an_unfit_part_costs_the_tool_only_if_an_argument_needs_it() {
    let schemas = json!({
        "Range": {"type": "integer", "minimum": 5, "maximum": 1},
        "Parts": {"allOf": [{"type": "string"}, {"type": "integer"}]},
    });
    for unfit in [
        schemas["Range"].clone(),
        reference("Range"),
        reference("Parts"),
    ] {
        let holder = json!({"type": "object", "properties": {"a": {}, "b": unfit}});
        let mut needing = holder.clone();
        needing["required"] = json!(["b"]);
        let union =
            json!({"oneOf": [needing, {"properties": {"a": {}}, "additionalProperties": false}]});
        for schema in [holder, union] {
            let (api, good) = (field(schema, schemas.clone()), json!({"v": {"a": 1}}));
            assert_eq!(api.sent_json(good.clone()).await, good);
            assert_has(&api.refused(json!({"v": {"b": 3}})).await, "v");
        }
        let read_only = json!({"properties": {"a": {}, "b": {"readOnly": true, "allOf": [unfit]}}});
        assert_eq!(
            Api::of(taking(read_only, schemas.clone()))
                .arguments()
                .await,
            ["a"]
        );

        let parameter = json!({"parameters": [{"name": "v", "in": "query", "schema": unfit}]});
        for document in [
            taking_field(needing, schemas.clone()),
            taking_field(json!({"items": unfit}), schemas.clone()),
            taking_field(json!({"nullable": true, "oneOf": [unfit]}), schemas.clone()),
            posting("/it", parameter, schemas.clone()),
        ] {
            let skipped = routes(document).all().skipped().unwrap();
            assert_has(&skipped[0].reason, "no value can fit");
        }
    }
}

#[tokio::test]
async fn an_unfit_field_of_a_reply_takes_any_value() {
    let schema = json!({"properties": {"method": {"type": "integer", "enum": ["low"]}}});
    let responses = json!({"200": {"content": {"application/json": {"schema": schema}}}});
    let document = posting("/it", json!({"responses": responses}), json!({}));
    let api = Api::serving(routes(document).all().output_schemas());
    assert_eq!(
        api.tool("it").await["outputSchema"]["properties"]["method"],
        json!({})
    );
    assert_eq!(api.sent(json!({})).await["method"], "POST");
}
