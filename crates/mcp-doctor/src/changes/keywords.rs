//! The keywords that limit a value itself, and not its members or items.

use serde_json::Value;

use super::cases::{self, Case};

/// The keywords that bound a type from below, and from above.
const BOUNDS: [(&str, &str, &str); 5] = [
    ("number", "minimum", "maximum"),
    ("number", "exclusiveMinimum", "exclusiveMaximum"),
    ("string", "minLength", "maxLength"),
    ("array", "minItems", "maxItems"),
    ("object", "minProperties", "maxProperties"),
];

/// Keywords that are not looked into, by type. Any new value of one counts as stricter.
const OPAQUE: [(Option<&str>, &[&str]); 5] = [
    (None, &["not", "if", "then", "else", "$dynamicRef"]),
    (Some("number"), &["multipleOf"]),
    (Some("string"), &["pattern", "format"]),
    (
        Some("array"),
        &[
            "uniqueItems",
            "contains",
            "minContains",
            "maxContains",
            "unevaluatedItems",
        ],
    ),
    (
        Some("object"),
        &[
            "patternProperties",
            "propertyNames",
            "dependentRequired",
            "dependentSchemas",
            "dependencies",
            "unevaluatedProperties",
        ],
    ),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Input,
    Output,
}

impl Direction {
    pub(super) fn choose_wording(
        self,
        of_input: impl Into<String>,
        of_output: impl Into<String>,
    ) -> String {
        match self {
            Self::Input => of_input.into(),
            Self::Output => of_output.into(),
        }
    }
}

/// The rules of `accepted`, in the document `root`, that do not follow from those of `sent`.
pub(super) fn stricter(
    direction: Direction,
    sent: &Case<'_>,
    accepted: &Case<'_>,
    root: &Value,
) -> Vec<String> {
    let mut changes = Vec::new();
    let mut check = |keyword: &str, implies: &dyn Fn(Option<&Value>, &Value) -> bool| {
        let own = sent.all(keyword);
        for rule in accepted.all(keyword) {
            if !implies(None, rule) && !own.iter().any(|own| implies(Some(own), rule)) {
                let own = own.first().map_or("none".to_owned(), ToString::to_string);
                let change = direction
                    .choose_wording(format!("{own} to {rule}"), format!("{rule} to {own}"));
                changes.push(format!("changed its `{keyword}` from {change}"));
            }
        }
    };
    for (kind, least, most) in BOUNDS.iter().filter(|(kind, ..)| sent.is_within(kind)) {
        let floor = if *kind == "number" {
            f64::NEG_INFINITY
        } else {
            0.0
        };
        let only = sent.value.filter(|it| it.is_number());
        let bound = |own: Option<&Value>| only.or(own).and_then(Value::as_f64);
        check(least, &|own, rule| {
            own == Some(rule)
                || rule
                    .as_f64()
                    .is_some_and(|it| bound(own).unwrap_or(floor) >= it)
        });
        check(most, &|own, rule| {
            own == Some(rule)
                || rule
                    .as_f64()
                    .is_some_and(|it| bound(own).unwrap_or(f64::INFINITY) <= it)
        });
    }
    for (_, keywords) in OPAQUE
        .iter()
        .filter(|(kind, _)| kind.is_none_or(|it| sent.is_within(it)))
    {
        for keyword in *keywords {
            check(keyword, &|own, rule| {
                own == Some(rule) || (*keyword == "uniqueItems" && *rule == false)
            });
        }
    }
    let is_followed = |reference: &Value| cases::resolve(reference, root).is_some();
    check("$ref", &|own, rule| own == Some(rule) || is_followed(rule));
    // A call that lacks the header is refused.
    check("x-mcp-header", &|own, rule| {
        own == Some(rule) || direction == Direction::Output
    });
    changes
}
