//! Bounds what a schema can cost, for one that comes from a customer of the app.
//!
//! A few lines of references or of a pattern can take exponential time to check a value, on a
//! thread that all callers share.

use mcp_axum_protocol::portability::{Nesting, nesting};
use regex::RegexBuilder;
use serde_json::Value;

use super::one_or_many;

/// The schemas inside one, counted again at each reference to them.
const MOST_PARTS: usize = 10_000;
const LONGEST_PATTERN: usize = 1 << 10;
const MOST_DEPTH: usize = 64;
/// A pattern counts as a multiple of the first of these that it compiles within.
const PATTERN_BYTES: [usize; 3] = [8 << 10, 64 << 10, 512 << 10];

/// A value's bytes times the parts of its schema, each of which may read all of them.
const MOST_CHECKS: usize = 32 << 20;

/// The most bytes that a schema of `parts` checks, if `size` is more. A trusted one has no parts.
pub(crate) fn passed_size(size: usize, parts: usize) -> Option<usize> {
    (size.saturating_mul(parts) > MOST_CHECKS).then(|| MOST_CHECKS / parts)
}

/// The bytes that take as long to parse as `size` bytes can to check against a schema of `parts`.
pub(crate) fn checked_size(size: usize, parts: usize) -> usize {
    size.saturating_mul(1 + parts / 16)
}

/// Whether `schema` has a pattern, or a format of strings. It may take an argument's name for one.
pub(super) fn scans_text(schema: &Value) -> bool {
    let is_number = || {
        one_or_many(&schema["type"])
            .iter()
            .any(|it| it == "integer" || it == "number")
    };
    match schema {
        Value::Object(members) => members.iter().any(|(name, value)| match name.as_str() {
            "pattern" | "patternProperties" => true,
            "format" if !is_number() => true,
            _ => scans_text(value),
        }),
        Value::Array(items) => items.iter().any(scans_text),
        _ => false,
    }
}

/// An estimate of what a schema takes as a value, a listing and a validator together.
pub(crate) fn memory_of(schema: &Value) -> usize {
    const OBJECT: usize = 3 << 10;
    const VALUE: usize = 256;
    const COPIES: usize = 16;
    let member = |(name, value): (&String, &Value)| COPIES * name.len() + memory_of(value);
    match schema {
        Value::Object(members) => OBJECT + members.iter().map(member).sum::<usize>(),
        Value::Array(items) => VALUE + items.iter().map(memory_of).sum::<usize>(),
        Value::String(text) => VALUE + COPIES * text.len(),
        _ => VALUE,
    }
}

/// Gives the number of the schema's parts. It adds an estimate of their memory to `bytes`, even
/// for a bad schema, and stops once that is past `room`.
pub(crate) fn check_cost(schema: &Value, bytes: &mut usize, room: usize) -> Result<usize, String> {
    let mut walk = Walk {
        root: schema,
        parts: 0,
        bytes: *bytes + memory_of(schema),
        room,
    };
    let verdict = walk.visit(schema, 0);
    *bytes = walk.bytes;
    verdict.map_err(|problem| format!("its schema {problem}"))?;
    Ok(walk.parts)
}

struct Walk<'a> {
    root: &'a Value,
    parts: usize,
    bytes: usize,
    room: usize,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, schema: &'a Value, depth: usize) -> Result<(), String> {
        self.parts += 1;
        if self.parts > MOST_PARTS {
            return Err(format!(
                "has more than {MOST_PARTS} parts once its references are followed"
            ));
        }
        if depth > MOST_DEPTH {
            return Err(format!(
                "refers to itself, or nests more than {MOST_DEPTH} deep"
            ));
        }
        let node = match schema {
            _ if self.bytes > self.room => return Ok(()),
            Value::Object(node) => node,
            Value::Array(all) => return all.iter().try_for_each(|it| self.visit(it, depth + 1)),
            _ => return Ok(()),
        };
        // These keywords check their neighbours a second time.
        let looks_back = node.keys().any(|key| key.starts_with("unevaluated"));
        for (keyword, value) in (0..=usize::from(looks_back)).flat_map(|_| node) {
            self.keyword(keyword, value, depth + 1)?;
        }
        Ok(())
    }

    fn keyword(&mut self, keyword: &str, value: &'a Value, depth: usize) -> Result<(), String> {
        match (keyword, nesting(keyword), value) {
            ("$ref", _, Value::String(target)) => {
                let found = super::target(value, self.root).ok_or_else(|| {
                    format!(
                        "refers to `{target:.128}`, which is no place in it such as `#/$defs/name`"
                    )
                })?;
                self.visit(found, depth)
            }
            ("$id" | "id", _, Value::String(_)) if depth == 1 => Ok(()),
            ("$id" | "id" | "$dynamicRef" | "$recursiveRef", _, Value::String(_)) => Err(format!(
                "has `{keyword}` inside it; use only `$ref`, to a place such as `#/$defs/name`"
            )),
            ("pattern", _, Value::String(pattern)) => self.pattern(pattern),
            ("dependencies", _, Value::Object(children))
            | (_, Some(Nesting::ByName), Value::Object(children)) => {
                children.iter().try_for_each(|(name, child)| {
                    if keyword == "patternProperties" {
                        self.pattern(name)?;
                    }
                    self.visit(child, depth)
                })
            }
            (_, Some(Nesting::Direct), child) => self.visit(child, depth),
            _ => Ok(()),
        }
    }

    /// What the `regex` crate compiles is matched in linear time.
    fn pattern(&mut self, pattern: &str) -> Result<(), String> {
        if self.bytes > self.room {
            return Ok(());
        }
        // Both cost much time before any limit on the compiled size applies.
        if pattern.len() > LONGEST_PATTERN || has_flags(pattern) {
            return Err(format!(
                "has the pattern `{pattern:.128}`, which is longer than {LONGEST_PATTERN} bytes or sets a flag"
            ));
        }
        // In a schema these mean ASCII only, which is far smaller.
        let ascii = pattern
            .replace(r"\w", "[[:word:]]")
            .replace(r"\d", "[[:digit:]]");
        let fits = |limit: &usize| RegexBuilder::new(&ascii).size_limit(*limit).build().is_ok();
        let size = PATTERN_BYTES.into_iter().find(fits);
        // One that fails has taken the work of the largest.
        self.bytes += size.map_or(PATTERN_BYTES[2], |size| 4 * size);
        size.map(drop).ok_or_else(|| {
            format!("has the pattern `{pattern:.128}`, which is malformed, too large, or looks around or back")
        })
    }
}

/// Whether it has a group such as `(?i)` or `(?si:…)`.
fn has_flags(pattern: &str) -> bool {
    let mut groups = pattern.match_indices("(?");
    groups.any(|(at, _)| {
        let escapes = pattern[..at]
            .bytes()
            .rev()
            .take_while(|byte| *byte == b'\\');
        escapes.count() % 2 == 0
            && pattern[at + 2..].starts_with(['i', 'm', 's', 'x', 'u', 'U', 'R', '-'])
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::scans_text;

    #[test]
    fn only_a_pattern_or_a_format_of_strings_scans_text() {
        for (field, scans) in [
            (json!({"type": "string", "maxLength": 9}), false),
            (
                json!({"type": ["integer", "null"], "format": "uint32"}),
                false,
            ),
            (json!({"type": "string", "format": "email"}), true),
            (json!({"anyOf": [{"items": {"pattern": "a+"}}]}), true),
            (json!({"patternProperties": {"a+": true}}), true),
        ] {
            let schema = json!({"type": "object", "properties": {"a": field}});
            assert_eq!(scans_text(&schema), scans, "{schema}");
        }
    }
}
