use serde_json::Value;

use crate::portability::{Nesting, nesting};

const KEYWORD: &str = "x-mcp-header";

/// A tool argument that `x-mcp-header` marks, so that clients copy it into a header.
#[derive(Debug, Clone)]
pub struct MirroredParam {
    header: String,
    path: Vec<String>,
}

impl MirroredParam {
    /// Finds the marked arguments of an input schema. The error names a mark that the
    /// specification forbids.
    pub fn find_all(schema: &Value) -> Result<Vec<Self>, String> {
        let mut found = Vec::new();
        collect(schema, Some(&[]), &mut found)?;
        Ok(found)
    }

    /// The header's name, in lower case.
    pub fn header(&self) -> &str {
        &self.header
    }

    /// The text that the header must carry, or `None` if the argument is absent or null.
    pub fn expected(&self, arguments: &Value) -> Option<String> {
        self.argument(arguments).map(|value| match value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        })
    }

    /// Compares the header's decoded value with the argument. The error says how they differ.
    pub fn check(&self, arguments: &Value, sent: Option<&str>) -> Result<(), String> {
        let agree = match (self.argument(arguments), sent) {
            (None, None) => true,
            (Some(Value::Number(number)), Some(sent)) => {
                without_zero_fraction(sent) == without_zero_fraction(&number.to_string())
            }
            _ => self.expected(arguments).as_deref() == sent,
        };
        let (header, argument) = (&self.header, &self.path);
        match sent {
            _ if agree => Ok(()),
            None => Err(format!(
                "the {header} header is missing; it must repeat the argument `{}`",
                argument.join(".")
            )),
            Some(_) => Err(format!(
                "the {header} header differs from the argument `{}`",
                argument.join(".")
            )),
        }
    }

    fn argument<'a>(&self, arguments: &'a Value) -> Option<&'a Value> {
        self.path
            .iter()
            .try_fold(arguments, |value, key| value.get(key))
            .filter(|value| !value.is_null())
    }
}

/// Numbers are compared as text, because floats cannot tell large integers apart.
fn without_zero_fraction(number: &str) -> &str {
    match number.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => number,
    }
}

/// `path` is `None` once the way down has left the chain of `properties`.
fn collect(
    schema: &Value,
    path: Option<&[String]>,
    found: &mut Vec<MirroredParam>,
) -> Result<(), String> {
    if let Some(items) = schema.as_array() {
        return items.iter().try_for_each(|item| collect(item, None, found));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            KEYWORD => {
                let param = marked(schema, value, path)?;
                if found.iter().any(|other| other.header == param.header) {
                    return Err(format!("two arguments have the {KEYWORD} {value}"));
                }
                found.push(param);
            }
            _ if nesting(keyword) == Some(Nesting::ByName) => {
                for (name, child) in value.as_object().into_iter().flatten() {
                    let path = path
                        .filter(|_| keyword == "properties")
                        .map(|path| [path, std::slice::from_ref(name)].concat());
                    collect(child, path.as_deref(), found)?;
                }
            }
            "const" | "default" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn marked(schema: &Value, name: &Value, path: Option<&[String]>) -> Result<MirroredParam, String> {
    let is_token = |name: &&str| {
        !name.is_empty()
            && name
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&b))
    };
    let Some(token) = name.as_str().filter(is_token) else {
        return Err(format!("the {KEYWORD} {name} is not a valid header name"));
    };
    let Some(path) = path.filter(|path| !path.is_empty()) else {
        return Err(format!(
            "the {KEYWORD} {name} must be on a property that is reached through `properties` alone"
        ));
    };
    if !matches!(
        schema["type"].as_str(),
        Some("string" | "integer" | "boolean")
    ) {
        return Err(format!(
            "the {KEYWORD} {name} must be on a string, integer or boolean"
        ));
    }
    Ok(MirroredParam {
        header: format!("mcp-param-{}", token.to_ascii_lowercase()),
        path: path.to_vec(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn find(properties: Value) -> Result<Vec<MirroredParam>, String> {
        MirroredParam::find_all(&json!({"type": "object", "properties": properties}))
    }

    #[test]
    fn integers_compare_by_value_and_exactly() {
        let param = &find(json!({"n": {"type": "integer", "x-mcp-header": "N"}})).unwrap()[0];
        assert!(param.check(&json!({"n": 42}), Some("42.0")).is_ok());
        assert!(
            param
                .check(&json!({"n": 9007199254740993u64}), Some("9007199254740992"))
                .is_err()
        );
        assert!(param.check(&json!({"n": null}), None).is_ok());
        assert!(param.check(&json!({}), Some("42")).is_err());
    }

    #[test]
    fn forbidden_marks_are_named() {
        let marked = |kind: &str, name: &str| json!({"type": kind, "x-mcp-header": name});
        for (properties, cause) in [
            (
                json!({"a": marked("number", "A")}),
                "string, integer or boolean",
            ),
            (
                json!({"a": marked("string", "a b")}),
                "not a valid header name",
            ),
            (
                json!({"a": marked("string", "A"), "b": marked("string", "a")}),
                "two arguments",
            ),
            (
                json!({"a": {"items": marked("string", "A")}}),
                "`properties` alone",
            ),
        ] {
            assert!(find(properties).unwrap_err().contains(cause), "{cause}");
        }
    }
}
