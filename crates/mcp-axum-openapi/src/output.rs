//! An operation's output schema.

use serde_json::json;

use crate::error::Fault;
use crate::media::is_json;
use crate::operation::Operation;
use crate::schema::{Schema, Schemas, into_schema, is_object};

/// `None` unless every documented success is a JSON object, since a tool with an output schema
/// may give nothing else.
pub(crate) fn schema<'d>(
    operation: &Operation<'d>,
    schemas: &mut Schemas<'d>,
) -> Result<Option<Schema>, Fault> {
    let mut shapes = Vec::new();
    for (status, response) in operation.node.members("responses")? {
        if status == "303" {
            return Ok(None);
        }
        if !status.starts_with('2') {
            continue;
        }
        let content = response.resolved()?.members("content")?;
        let json = content.iter().find(|(media_type, _)| is_json(media_type));
        let Some(node) = json.and_then(|(_, media)| media.followed().ok()?.get("schema")) else {
            return Ok(None);
        };
        let shape = schemas.whole(&node)?;
        let is_sure = shape.get("type").is_none_or(|name| name == "object");
        if !is_sure || !(is_object(&shape) || shape.contains_key("properties")) {
            return Ok(None);
        }
        if !shapes.contains(&shape) {
            shapes.push(shape);
        }
    }
    let mut schema = match shapes.len() {
        0 => return Ok(None),
        1 => shapes.remove(0),
        _ => into_schema(json!({"anyOf": shapes})),
    };
    schema.insert("type".to_owned(), "object".into());
    let definitions = schemas.used_by([&schema], &operation.node)?;
    if !definitions.is_empty() {
        schema.insert("$defs".to_owned(), definitions.into());
    }
    Ok(Some(schema))
}
