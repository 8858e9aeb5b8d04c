//! Documents hold the regular expressions of Java, Python, Ruby and Go.

use serde_json::{Value, json};

use super::{Schema, Schemas, describe};
use crate::node::Node;

impl Schemas<'_> {
    /// A pattern that does not compile is told in the description, and left for the route to check.
    pub(super) fn check_patterns(&mut self, schema: &mut Schema, at: &Node<'_>) {
        if let Some(Value::String(written)) = schema.remove("pattern") {
            let pattern = without_slashes(&written).unwrap_or(written);
            match self.compiles(&pattern, at) {
                true => drop(schema.insert("pattern".to_owned(), pattern.into())),
                false => describe(
                    schema,
                    &format!("Must match the regular expression `{pattern}`."),
                ),
            }
        }
        let of_names = schema.get("patternProperties").and_then(Value::as_object);
        let bad = of_names.and_then(|all| all.keys().find(|it| !self.compiles(it, at)).cloned());
        if let Some(pattern) = bad {
            schema.remove("patternProperties");
            schema.insert("additionalProperties".to_owned(), true.into());
            describe(
                schema,
                &format!("The names of its members may match `{pattern}`."),
            );
        }
    }

    fn compiles(&mut self, pattern: &str, at: &Node<'_>) -> bool {
        *self.patterns.entry(pattern.to_owned()).or_insert_with(|| {
            let compiles = jsonschema::validator_for(&json!({"pattern": pattern})).is_ok();
            if !compiles {
                tracing::warn!(
                    place = at.place,
                    pattern,
                    "a pattern is left for the route to check"
                );
            }
            compiles
        })
    }
}

/// JavaScript's `/^a+$/i`, which no text could match as it stands.
fn without_slashes(literal: &str) -> Option<String> {
    let (pattern, flags) = literal.strip_prefix('/')?.rsplit_once('/')?;
    let is_literal = (pattern.starts_with('^') || pattern.ends_with('$'))
        && flags.chars().all(|flag| "gimsu".contains(flag));
    let flags = flags.replace(['g', 'u'], "");
    is_literal.then(|| match flags.is_empty() {
        true => pattern.to_owned(),
        false => format!("(?{flags}){pattern}"),
    })
}
