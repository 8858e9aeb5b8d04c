//! Repair leaves a valid value alone, has nothing to add a second time, and lets nothing past the
//! schema.

use axum::Json;
use mcp_axum::testing::TestClient;
use mcp_axum::{McpBuilder, McpRouter, Tool};
use serde_json::{Value, json};

use crate::support::builder;

/// Each name, and another way to write it.
const NAMES: [[&str; 2]; 4] = [
    ["user_id", "userId"],
    ["tags", "Tags"],
    ["n", "N"],
    ["max_size", "MAX-SIZE"],
];

/// Choices, read from bytes. When they run out, each choice is the first.
pub(crate) struct Dice<'a>(pub(crate) &'a [u8]);

/// A schema, a value that is meant to fit it, and that value as a model may write it.
pub(crate) struct Case {
    pub(crate) schema: Value,
    pub(crate) clean: Value,
    pub(crate) sloppy: Value,
}

impl Dice<'_> {
    fn roll(&mut self, sides: usize) -> usize {
        usize::from(self.0.split_off_first().copied().unwrap_or_default()) % sides
    }

    /// With no `unions`, the sloppy value can mean only the clean one.
    pub(crate) fn object(&mut self, depth: usize, unions: bool) -> Case {
        let mut schema = json!({"type": "object", "properties": {}});
        let (mut clean, mut sloppy, mut required) = (json!({}), json!({}), Vec::new());
        for spellings @ [name, _] in NAMES {
            let presence = self.roll(4);
            if presence == 0 {
                continue;
            }
            let member = self.any(depth, unions);
            let written = spellings[self.roll(2)];
            if presence > 1 {
                (clean[name], sloppy[written]) = (member.clean, member.sloppy);
            } else if member.schema["type"] != "string" {
                sloppy[written] = [json!(null), json!(""), json!("None")][self.roll(3)].clone();
            }
            required.extend((presence == 3).then_some(name));
            schema["properties"][name] = member.schema;
        }
        schema["required"] = json!(required);
        if self.roll(4) == 1 {
            schema["additionalProperties"] = json!(false);
        }
        Case {
            schema,
            clean,
            sloppy,
        }
    }

    fn any(&mut self, depth: usize, unions: bool) -> Case {
        let plain = |schema, clean: Value| Case {
            schema,
            sloppy: clean.clone(),
            clean,
        };
        let kinds = match (depth, unions) {
            (0, _) => 5,
            (_, false) => 8,
            (_, true) => 11,
        };
        let mut case = match self.roll(kinds) {
            0 => plain(
                json!({"type": "integer", "maximum": 9}),
                json!(self.roll(10)),
            ),
            1 => plain(json!({"type": "number"}), json!(self.roll(9) as f64 - 4.5)),
            2 => plain(json!({"type": "boolean"}), json!(self.roll(2) == 1)),
            3 => {
                let text = ["5", "true", "[1]", "null", "", "Not Done"][self.roll(6)];
                return plain(json!({"type": "string"}), json!(text));
            }
            4 => Case {
                sloppy: json!(["not_done", "Not Done", "notDone"][self.roll(3)]),
                ..plain(json!({"enum": ["done", "not_done"]}), json!("not_done"))
            },
            5 => {
                let (item, count) = (self.any(depth - 1, unions), self.roll(3));
                Case {
                    schema: json!({"type": "array", "items": item.schema}),
                    clean: vec![item.clean; count].into(),
                    sloppy: vec![item.sloppy; count].into(),
                }
            }
            6 => self.object(depth - 1, unions),
            7 => {
                let [mut meant, mut other] = [(); 2].map(|()| self.object(depth - 1, unions));
                for (case, tag) in [(&mut meant, "this_one"), (&mut other, "that_one")] {
                    case.schema["properties"]["kind"] = json!({"const": tag});
                    case.schema["required"]
                        .as_array_mut()
                        .unwrap()
                        .push(json!("kind"));
                }
                meant.clean["kind"] = json!("this_one");
                meant.sloppy["kind"] = json!(["this_one", "ThisOne"][self.roll(2)]);
                meant.schema = json!({"oneOf": [other.schema, meant.schema]});
                meant
            }
            kind => {
                let [mut meant, other] = [(); 2].map(|()| self.any(depth - 1, unions));
                let keyword = ["anyOf", "oneOf", "allOf"][kind - 8];
                meant.schema = json!({keyword: [other.schema, meant.schema]});
                meant
            }
        };
        if !case.sloppy.is_string() && self.roll(3) == 1 {
            case.sloppy = case.sloppy.to_string().into();
        }
        case
    }
}

/// A tool with a given schema, which returns what reached it.
pub(crate) struct Mirror {
    /// Its endpoint ignores unknown names, as the validator does.
    client: TestClient,
    by_default: TestClient,
    validator: jsonschema::Validator,
}

impl Mirror {
    pub(crate) fn new(schema: &Value) -> Self {
        let client = |builder: McpBuilder| {
            let tool = Tool::new("t", "Return it.", async |all: Json<Value>| all).read_only();
            let router = McpRouter::new().tool(tool.input_schema(schema.clone()));
            TestClient::new(&builder.build(router).unwrap())
        };
        Self {
            client: client(builder().ignore_unknown_arguments()),
            by_default: client(builder()),
            validator: jsonschema::validator_for(schema).unwrap(),
        }
    }

    async fn reached(&self, sent: &Value) -> Option<Value> {
        let reply = self.client.call("t", sent.clone()).await;
        assert_ne!(reply.message()["error"]["code"], -32603, "{sent}");
        reply.message()["result"].get("structuredContent").cloned()
    }

    /// Gives what reached the handler.
    pub(crate) async fn check(&self, sent: &Value) -> Option<Value> {
        let reached = self.reached(sent).await;
        if self.validator.is_valid(sent) && has_only_exact_names(sent) {
            assert_eq!(reached.as_ref(), Some(sent), "a valid value was changed");
        }
        if let Some(once) = &reached {
            assert!(self.validator.is_valid(once), "{sent} arrived as {once}");
            assert_eq!(self.reached(once).await, reached, "{sent}, a second time");
            let reply = self.by_default.call("t", sent.clone()).await;
            match reply.result().get("structuredContent") {
                Some(by_default) => assert_eq!(by_default, once),
                None => assert!(reply.tool_error().contains("unknown argument")),
            }
        }
        reached
    }
}

/// Nor has it a number such as `1.0`, which is read as `1`.
fn has_only_exact_names(value: &Value) -> bool {
    let is_exact = |key: &str| key == "kind" || NAMES.iter().any(|[name, _]| *name == key);
    match value {
        Value::Array(items) => items.iter().all(has_only_exact_names),
        Value::Object(all) => {
            (all.iter()).all(|(key, it)| is_exact(key) && has_only_exact_names(it))
        }
        Value::Number(number) => number
            .as_f64()
            .is_some_and(|n| !number.is_f64() || n.fract() != 0.0),
        _ => true,
    }
}
