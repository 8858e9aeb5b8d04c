//! What model APIs and clients refuse in a tool, although the specification allows it.
//!
//! A client hands all its tools to a model's API in one request, so one such tool usually takes
//! every other tool down with it.

use std::fmt;

use serde_json::{Map, Value};

pub use crate::pattern::is_portable_pattern;

/// One thing that a tool must avoid.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Rule {
    /// What is wrong.
    pub fault: &'static str,
    /// Who is known to refuse it.
    pub refused_by: &'static str,
    /// What to do instead.
    pub fix: &'static str,
    /// A public report of the refusal.
    pub source: &'static str,
}

const TOOL_NAME: Rule = Rule {
    fault: "is not 1 to 64 characters of A-Z, a-z, 0-9, `_` and `-`",
    refused_by: "Claude, Codex and OpenAI's API",
    fix: "rename the tool",
    source: "https://github.com/evoila/meho/issues/2745, https://github.com/openai/codex/issues/8174",
};
const PROPERTY_KEY: Rule = Rule {
    fault: "has a name that is not 1 to 64 characters of A-Z, a-z, 0-9, `_`, `.` and `-`",
    refused_by: "Claude and Anthropic's API",
    fix: "rename the property",
    source: "https://github.com/erikmaday/unusual-whales-mcp/pull/57",
};
const ROOT_TYPE: Rule = Rule {
    fault: "does not have the type `object`",
    refused_by: "Claude Code and the official TypeScript client",
    fix: "make it an object",
    source: "https://github.com/anthropics/claude-code/issues/88049, https://github.com/opentokenz/mcpx/issues/28",
};
const ROOT_UNION: Rule = Rule {
    fault: "has `oneOf`, `anyOf`, `allOf`, `enum` or `not` at its root",
    refused_by: "Anthropic's and OpenAI's APIs",
    fix: "move it into a property",
    source: "https://github.com/anthropics/claude-code/issues/95504, https://github.com/langchain-ai/langchainjs/issues/9804",
};
const ROOT_PROPERTIES: Rule = Rule {
    fault: "has no `properties`",
    refused_by: "OpenAI's API",
    fix: "add `properties`, even if it is empty",
    source: "https://github.com/bnb-chain/bnbchain-mcp/issues/68",
};
const LARGE_NUMBER: Rule = Rule {
    fault: "holds a number beyond ±(2^53 − 1)",
    refused_by: "Claude and Anthropic's API",
    fix: "leave the number out",
    source: "https://github.com/RevenueCat/ai-toolkit/issues/26",
};
const ARRAY_ITEMS: Rule = Rule {
    fault: "is an array with no schema in `items`",
    refused_by: "Codex and OpenAI's API",
    fix: "add `items`, beside any `prefixItems`",
    source: "https://github.com/mark3labs/mcphost/issues/35",
};
const TYPE_LIST: Rule = Rule {
    fault: "has a list as its `type`",
    refused_by: "Gemini's API",
    fix: "use one type, or `anyOf`",
    source: "https://github.com/lukacf/meerkat/pull/95",
};
const CONSTANT: Rule = Rule {
    fault: "has `const`",
    refused_by: "Gemini's API",
    fix: "use `enum`, with a `type`",
    source: "https://github.com/danny-avila/LibreChat/pull/11784",
};
const UNTYPED_ENUM: Rule = Rule {
    fault: "has `enum` and no `type`",
    refused_by: "Gemini's API",
    fix: "add the `type`",
    source: "https://github.com/anomalyco/opencode/issues/12908",
};

const PATTERN: Rule = Rule {
    fault: "has a pattern that not every engine reads, such as a lookaround or `\\p{L}`",
    refused_by: "Codex and OpenAI's API",
    fix: "tell it in the description, and check it on the server",
    source: "https://github.com/cline/cline/pull/14019, https://github.com/agigante80/actual-mcp-server/issues/293",
};

/// A place in a tool that breaks a rule.
#[derive(Debug)]
#[non_exhaustive]
pub struct Breach {
    /// The rule.
    pub rule: &'static Rule,
    /// The first such place, such as `inputSchema/properties/id`.
    pub place: String,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, place } = self;
        write!(
            f,
            "`{place}` {}. It is refused by {}; {}",
            rule.fault, rule.refused_by, rule.fix
        )
    }
}

/// The rules that an entry of `tools/list` breaks, each once.
pub fn check(tool: &Value) -> Vec<Breach> {
    let mut found = Breaches::default();
    let name = tool["name"].as_str().unwrap_or_default();
    found.note(!is_name(name, b"_-"), &TOOL_NAME, &["name"]);
    if let Some(output) = tool.get("outputSchema") {
        found.note(output["type"] != "object", &ROOT_TYPE, &["outputSchema"]);
    }
    let (input, mut place) = (&tool["inputSchema"], vec!["inputSchema"]);
    let is_union = ["oneOf", "anyOf", "allOf", "enum", "not"]
        .iter()
        .any(|keyword| input.get(keyword).is_some());
    found.note(input["type"] != "object", &ROOT_TYPE, &place);
    found.note(is_union, &ROOT_UNION, &place);
    found.note(!input["properties"].is_object(), &ROOT_PROPERTIES, &place);
    found.visit(input, &mut place);
    found.0
}

/// Whether `value` has a number that JavaScript cannot hold exactly. A client written in it rounds
/// the number, and may so push it past what the API reads.
pub fn holds_large_number(value: &Value) -> bool {
    const LARGEST: f64 = ((1u64 << 53) - 1) as f64;
    match value {
        Value::Number(number) => number.as_f64().is_none_or(|number| number.abs() > LARGEST),
        Value::Array(items) => items.iter().any(holds_large_number),
        Value::Object(members) => members.values().any(holds_large_number),
        _ => false,
    }
}

/// Whether a schema's own `pattern` or `patternProperties` would be refused.
pub fn has_refused_pattern(schema: &Map<String, Value>) -> bool {
    let own = schema.get("pattern").and_then(Value::as_str);
    let of_names = schema.get("patternProperties").and_then(Value::as_object);
    let of_names = of_names.into_iter().flat_map(Map::keys).map(String::as_str);
    !of_names.chain(own).all(is_portable_pattern)
}

/// How a keyword holds further schemas.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Nesting {
    /// Its value is a schema, or a list of them.
    Direct,
    /// Its value is an object whose members are schemas.
    ByName,
}

/// `None` for a keyword whose value is plain data.
pub fn nesting(keyword: &str) -> Option<Nesting> {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
            Some(Nesting::ByName)
        }
        "anyOf"
        | "oneOf"
        | "allOf"
        | "not"
        | "if"
        | "then"
        | "else"
        | "items"
        | "prefixItems"
        | "contains"
        | "additionalItems"
        | "unevaluatedItems"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames" => Some(Nesting::Direct),
        _ => None,
    }
}

fn is_name(name: &str, punctuation: &[u8]) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || punctuation.contains(&byte);
    (1..=64).contains(&name.len()) && name.bytes().all(is_allowed)
}

#[derive(Default)]
struct Breaches(Vec<Breach>);

impl Breaches {
    fn note(&mut self, is_broken: bool, rule: &'static Rule, place: &[&str]) {
        if is_broken && self.0.iter().all(|breach| breach.rule != rule) {
            let place = place.join("/");
            self.0.push(Breach { rule, place });
        }
    }

    fn visit<'a>(&mut self, schema: &'a Value, place: &mut Vec<&'a str>) {
        match schema {
            Value::Array(schemas) => schemas.iter().for_each(|each| self.visit(each, place)),
            Value::Object(node) => self.visit_node(node, place),
            _ => {}
        }
    }

    fn visit_node<'a>(&mut self, node: &'a Map<String, Value>, place: &mut Vec<&'a str>) {
        let kind = node.get("type").unwrap_or(&Value::Null);
        let kinds = kind
            .as_array()
            .map_or(std::slice::from_ref(kind), |all| all);
        let lacks_items = kinds.iter().any(|kind| kind == "array")
            && !node.get("items").is_some_and(Value::is_object);
        let is_untyped_enum = node.contains_key("enum") && kind.is_null();
        self.note(lacks_items, &ARRAY_ITEMS, place);
        self.note(kind.is_array(), &TYPE_LIST, place);
        self.note(node.contains_key("const"), &CONSTANT, place);
        self.note(is_untyped_enum, &UNTYPED_ENUM, place);
        self.note(has_refused_pattern(node), &PATTERN, place);
        for (keyword, value) in node {
            place.push(keyword);
            match nesting(keyword) {
                None => self.note(holds_large_number(value), &LARGE_NUMBER, place),
                Some(Nesting::Direct) => self.visit(value, place),
                Some(Nesting::ByName) => {
                    for (name, child) in value.as_object().into_iter().flatten() {
                        place.push(name);
                        let is_bad_key = keyword == "properties" && !is_name(name, b"_.-");
                        self.note(is_bad_key, &PROPERTY_KEY, place);
                        self.visit(child, place);
                        place.pop();
                    }
                }
            }
            place.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn broken(tool: &Value) -> Vec<&'static Rule> {
        check(tool).iter().map(|breach| breach.rule).collect()
    }

    fn tool_with(properties: Value) -> Value {
        json!({"name": "t", "inputSchema": {"type": "object", "properties": properties}})
    }

    #[test]
    fn each_rule_is_found_at_any_depth() {
        for (schema, rule) in [
            (json!({"maximum": 1u64 << 53}), &LARGE_NUMBER),
            (json!({"default": [i64::MIN]}), &LARGE_NUMBER),
            (json!({"type": "array", "prefixItems": [{}]}), &ARRAY_ITEMS),
            (json!({"type": ["string", "null"]}), &TYPE_LIST),
            (json!({"const": "a"}), &CONSTANT),
            (json!({"pattern": "^(?!a)"}), &PATTERN),
            (json!({"patternProperties": {r"\p{L}": {}}}), &PATTERN),
            (json!({"enum": ["a"]}), &UNTYPED_ENUM),
            (json!({"properties": {"a[b]": {}}}), &PROPERTY_KEY),
        ] {
            let tool = tool_with(json!({"a": {"anyOf": [{"items": schema}]}}));
            assert_eq!(broken(&tool), [rule]);
        }
    }

    #[test]
    fn names_and_roots_are_checked() {
        for name in ["a.b".to_owned(), "a".repeat(65)] {
            let mut tool = tool_with(json!({}));
            tool["name"] = name.into();
            assert_eq!(broken(&tool), [&TOOL_NAME]);
        }
        let union = json!({"name": "t", "inputSchema": {"anyOf": []}});
        assert_eq!(broken(&union), [&ROOT_TYPE, &ROOT_UNION, &ROOT_PROPERTIES]);
    }

    #[test]
    fn data_and_property_names_are_not_read_as_keywords() {
        let tool = tool_with(json!({
            "const": {"type": "integer", "maximum": (1u64 << 53) - 1},
            "enum": {"default": {"type": "array", "const": 1}},
        }));
        assert!(broken(&tool).is_empty());
    }
}
