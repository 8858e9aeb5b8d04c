//! Writes a definition where it is used, if that is shorter than naming it.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::merge::{absorb, fit};
use crate::schema::reference::{definition_name, references};
use crate::schema::{Node, subschemas, take_definitions};

/// A chain of definitions can be far longer than parsers let JSON nest.
const DEEPEST: usize = 12;

/// Also leaves out the definitions that nothing uses.
pub(super) fn inline(schema: &mut Value) {
    let Some(mut all) = take_definitions(schema) else {
        return;
    };
    let Some(uses) = count_uses(schema, &mut all) else {
        schema["$defs"] = all.into();
        return;
    };
    let inlined = uses
        .into_iter()
        .filter(|(name, uses)| is_shorter_inline(name, &all[name], *uses));
    let inlined = inlined.map(|(name, _)| name).collect();
    let mut inliner = Inliner {
        all,
        inlined,
        named: Vec::new(),
    };
    inliner.visit(schema, 0, false);
    let mut kept = Node::new();
    while let Some(name) = inliner.named.pop() {
        if let Some(mut definition) = inliner
            .all
            .get(&name)
            .filter(|_| !kept.contains_key(&name))
            .cloned()
        {
            inliner.visit(&mut definition, 0, false);
            kept.insert(name, definition);
        }
    }
    if !kept.is_empty() {
        schema["$defs"] = kept.into();
    }
}

/// `None` if a reference leads to anything but a whole definition.
fn count_uses(root: &mut Value, all: &mut Node) -> Option<HashMap<String, usize>> {
    let (mut uses, mut waiting) = (HashMap::new(), references(root));
    while let Some(reference) = waiting.pop() {
        let name = definition_name(&reference)?;
        let count = uses.entry(name.clone()).or_default();
        *count += 1;
        if *count == 1 {
            waiting.extend(references(all.get_mut(&name)?));
        }
    }
    Some(uses)
}

struct Inliner {
    all: Node,
    inlined: HashSet<String>,
    /// The definitions that are still referred to.
    named: Vec<String>,
}

impl Inliner {
    /// `is_variant` says that the schema is one of several choices, which its name helps to tell apart.
    fn visit(&mut self, schema: &mut Value, depth: usize, is_variant: bool) {
        let Value::Object(node) = schema else { return };
        for (keyword, value) in node.iter_mut() {
            let children = subschemas(keyword, value);
            let are_variants = matches!(keyword.as_str(), "anyOf" | "oneOf")
                && children.iter().filter(|it| it["type"] != "null").count() > 1;
            for child in children {
                self.visit(child, depth + 1, are_variants);
            }
        }
        let Some(name) = node.get("$ref").and_then(definition_name) else {
            return;
        };
        let mut target = match self.all.get(&name) {
            Some(target @ Value::Object(_)) if depth < DEEPEST && self.inlined.contains(&name) => {
                target.clone()
            }
            _ => return self.named.push(name),
        };
        self.visit(&mut target, depth + 1, false);
        let Value::Object(target) = target else {
            return;
        };
        node.remove("$ref");
        if is_variant && !target.contains_key("title") && !target.contains_key("description") {
            node.entry("title").or_insert(name.into());
        }
        if fit(node, &target) {
            absorb(node, target);
        } else if let Value::Array(parts) = node.entry("allOf").or_insert(Value::Array(Vec::new()))
        {
            parts.push(target.into());
        }
    }
}

fn is_shorter_inline(name: &str, definition: &Value, uses: usize) -> bool {
    let text = definition.to_string();
    let reference = r##"{"$ref":"#/$defs/"}"##.len() + name.len();
    uses == 1
        || (!text.contains("$ref") && (uses - 1) * text.len() <= uses * reference + name.len())
}
