//! An entry's input schema, as it is advertised and as it is enforced.

use mcp_axum_protocol::portability;
use serde_json::{Value, json};

use crate::config::{Arguments, Kind, Spec};
use crate::schema::{self, ArgumentReader, SchemaSource, Validator};

/// The advertised schema, and what enforces it.
pub(super) fn compile(spec: &Spec) -> Result<(Value, ArgumentReader), String> {
    let writes = spec.kind == Kind::Tool && spec.listing["annotations"]["readOnlyHint"] != true;
    let reader = |enforced: &Value, source| {
        let reader = match spec.schema_nodes {
            0 => ArgumentReader::new(enforced, source, spec.trial)?,
            parts => ArgumentReader::with(
                Validator::untrusted(enforced, parts)?,
                enforced,
                source,
                spec.trial,
            ),
        };
        Ok::<_, String>(reader.for_writes(writes))
    };
    match &spec.arguments {
        Arguments::None => {
            let empty = json!({"type": "object", "properties": {}});
            Ok((empty.clone(), reader(&empty, SchemaSource::Given)?))
        }
        Arguments::Derived(derive) => {
            let mut enforced = derive();
            schema::require_object(&enforced)?;
            // A struct with no fields is not a map.
            if enforced["type"] == "object" && enforced.get("properties").is_none() {
                enforced["properties"] = json!({});
            }
            let mut advertised = schema::without_optional_nulls(&enforced);
            if spec.kind == Kind::Tool {
                advertised = schema::portable_input(&advertised);
            }
            Ok((advertised, reader(&enforced, SchemaSource::Derived)?))
        }
        Arguments::Composed(composed) => {
            let enforced = composed.as_ref().map_err(String::clone)?;
            let reader = reader(enforced, SchemaSource::Composed)?;
            let mut advertised = schema::portable_input(enforced);
            schema::compact(&mut advertised);
            Ok((advertised, reader))
        }
        Arguments::Given(given) if given["type"] == "object" => {
            Ok((given.clone(), reader(given, SchemaSource::Given)?))
        }
        Arguments::Given(_) => {
            Err(r#"its input schema must have `"type": "object"` at the root"#.to_owned())
        }
    }
}

/// A route's output schema may be a document's, with patterns that a client cannot compile.
pub(super) fn advertised_output(spec: &Spec, enforced: &Value) -> Value {
    let mut advertised = enforced.clone();
    if matches!(spec.arguments, Arguments::Composed(_)) {
        schema::describe_refused_patterns(&mut advertised);
    }
    advertised
}

/// The specification allows such a tool, and some clients take it, so this is no error.
pub(super) fn warn_of_breaches(name: &str, listing: &Value) {
    for breach in portability::check(listing) {
        let problem = breach.to_string();
        tracing::warn!(
            tool = name,
            problem,
            "some clients will refuse this tool, or all tools"
        );
    }
}
