//! Which parts of a multipart body are files.

use serde_json::Value;

use crate::error::Fault;
use crate::media::{as_bytes, is_bytes};
use crate::node::Node;
use crate::schema::{Schema, Schemas, into_schema};

/// Marks the fields that are files, and gives the media types of the parts.
pub(crate) fn mark_parts<'d>(
    schema: &mut Schema,
    media: &Node<'d>,
    schemas: &mut Schemas<'d>,
) -> Result<Vec<(String, String)>, Fault> {
    // A part's name alone must say whether it is a file.
    schemas.pool_variants(schema, media)?;
    let Some(Value::Object(fields)) = schema.get_mut("properties") else {
        return Ok(Vec::new());
    };
    let mut part_types = Vec::new();
    for (name, field) in fields {
        let mut part = schemas.without_null(into_schema(field.take()), media)?;
        match files(&part, media, schemas)? {
            Some(files) => part = files,
            None => keep_encoded(&mut part),
        }
        let item = part.get("items").and_then(Value::as_object);
        let own = item.unwrap_or(&part).get("contentMediaType");
        let encoding = media.value["encoding"][name].get("contentType");
        let listed = encoding.or(own).and_then(Value::as_str).unwrap_or_default();
        schemas.budget.spend(listed.len(), media)?;
        let mut listed = listed.split(',').map(str::trim);
        if let Some(media_type) = listed.find(|it| it.contains('/') && !it.contains('*')) {
            part_types.push((name.clone(), media_type.to_owned()));
        }
        *field = part.into();
    }
    Ok(part_types)
}

/// The schema of a part that holds a file, or a list of them. Where it is one choice among
/// others, it is the only one offered, since base64 cannot be told from other text.
fn files<'d>(
    part: &Schema,
    at: &Node<'d>,
    schemas: &mut Schemas<'d>,
) -> Result<Option<Schema>, Fault> {
    let mut choices = vec![part.clone()];
    let branches = part.get("anyOf").and_then(Value::as_array);
    for branch in branches.into_iter().flatten() {
        choices.push(schemas.without_null(into_schema(branch.clone()), at)?);
    }
    for mut choice in choices {
        // utoipa writes a `Vec<u8>` so.
        if is_bytes(&choice)
            && choice
                .get("items")
                .is_some_and(|item| item["type"] == "integer")
        {
            choice = as_bytes(&choice);
        } else if let Some(item) = choice.get_mut("items") {
            let whole = schemas.flatten(into_schema(item.take()), at)?;
            if !is_file(&whole) {
                continue;
            }
            *item = as_bytes(&whole).into();
        } else if is_file(&choice) {
            choice = as_bytes(&choice);
        } else {
            continue;
        }
        if let Some(description) = part.get("description") {
            choice.insert("description".to_owned(), description.clone());
        }
        return Ok(Some(choice));
    }
    Ok(None)
}

/// In 3.1, a part with no type is a file.
fn is_file(part: &Schema) -> bool {
    let is_note = |keyword: &String| keyword == "description" || keyword == "title";
    part.keys().all(is_note) || is_bytes(part)
}

/// The route wants this part in base64, so it must not look like one to decode.
fn keep_encoded(part: &mut Schema) {
    if part.get("contentEncoding").is_some_and(|it| it == "base64") {
        part.remove("contentEncoding");
        part.insert("format".to_owned(), "byte".into());
    }
    for (keyword, value) in part {
        let inside = match (keyword.as_str(), value) {
            ("items", item) => std::slice::from_mut(item),
            ("anyOf", Value::Array(branches)) => branches,
            _ => continue,
        };
        let inside = inside.iter_mut().filter_map(Value::as_object_mut);
        inside.for_each(keep_encoded);
    }
}
