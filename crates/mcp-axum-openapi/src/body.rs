//! An operation's request body, in the media type that suits a model best.

use mcp_axum::route::{Body, Style};
use serde_json::{Value, json};

use crate::error::Fault;
use crate::media::{Kind, as_bytes, as_string, is_bytes, kind};
use crate::multipart::mark_parts;
use crate::node::Node;

use crate::parameters::style;
use crate::schema::{Schema, Schemas, has_type, is_object};

pub(crate) struct DeclaredBody<'d> {
    media_type: &'d str,
    pub(crate) schema: Schema,
    required: bool,
    part_types: Vec<(String, String)>,
    field_styles: Vec<(&'d str, Style, bool)>,
}

impl DeclaredBody<'_> {
    pub(crate) fn body(&self) -> Body {
        let mut body = Body::new(self.media_type, self.schema.clone().into());
        for (field, media_type) in &self.part_types {
            body = body.part_type(field, media_type);
        }
        for &(field, style, explode) in &self.field_styles {
            body = body.field_style(field, style, explode);
        }
        if self.required { body } else { body.optional() }
    }
}

/// `node` is a request body, or another object that has `content` as one does.
pub(crate) fn declared<'d>(
    node: &Node<'d>,
    schemas: &mut Schemas<'d>,
) -> Result<Option<DeclaredBody<'d>>, Fault> {
    let offered = node.members("content")?.into_iter();
    let best = offered.min_by_key(|(media_type, _)| (kind(media_type), media_type.contains('*')));
    let Some((media_type, media)) = best else {
        return Ok(None);
    };
    let media = media.followed()?;
    let mut schema = match media.get("schema") {
        Some(schema) => schemas.for_body(&schema)?,
        None => Schema::new(),
    };
    let kind = match kind(media_type) {
        Kind::Any if schema.is_empty() || is_bytes(&schema) => Kind::Bytes,
        kind => kind,
    };
    let required = node.is("required");
    if !required && allows_no_field(&schema) {
        return Ok(None);
    }
    let (mut part_types, mut field_styles) = (Vec::new(), Vec::new());
    match kind {
        Kind::Json | Kind::OtherJson | Kind::Any => {}
        Kind::Form | Kind::Multipart if !schema.contains_key("anyOf") && !is_object(&schema) => {
            return Err(
                media.unsupported("the form's schema must be an object that names its fields")
            );
        }
        Kind::Form => field_styles = styles(&media, schemas)?,
        Kind::Multipart => part_types = mark_parts(&mut schema, &media, schemas)?,
        Kind::Text => schema = as_text(schema, media_type),
        Kind::Bytes => schema = as_bytes(&schema),
    }
    if let Some(text) = node.text("description").filter(|text| !text.is_empty()) {
        schemas.budget.spend(text.len(), node)?;
        schema.entry("description").or_insert_with(|| text.into());
    }
    Ok(Some(DeclaredBody {
        media_type: concrete(media_type, kind),
        schema,
        required,
        part_types,
        field_styles,
    }))
}

/// A request cannot name a range such as `image/*`.
fn concrete(media_type: &str, kind: Kind) -> &str {
    match kind {
        _ if !media_type.contains('*') => media_type,
        Kind::Text => "text/plain",
        Kind::Bytes => "application/octet-stream",
        _ => "application/json",
    }
}

/// Some generators give every operation a body, even a `GET`.
fn allows_no_field(schema: &Schema) -> bool {
    let is_empty = |(keyword, value): (&String, &Value)| match keyword.as_str() {
        "properties" => *value == json!({}),
        other => matches!(other, "type" | "additionalProperties"),
    };
    schema.get("additionalProperties") == Some(&false.into()) && schema.iter().all(is_empty)
}

/// The caller writes the text itself, also where the schema describes the XML that it holds.
fn as_text(mut schema: Schema, media_type: &str) -> Schema {
    if !has_type(&schema, "string") || is_bytes(&schema) {
        schema = as_string(&schema);
    }
    schema.remove("contentEncoding");
    schema.insert("contentMediaType".to_owned(), media_type.into());
    schema
}

fn styles<'d>(
    media: &Node<'d>,
    schemas: &mut Schemas<'d>,
) -> Result<Vec<(&'d str, Style, bool)>, Fault> {
    let mut styles = Vec::new();
    for (field, encoding) in media.members("encoding")? {
        schemas.budget.spend(encoding.place.len(), media)?;
        let (style, explode) = (style(&encoding)?, encoding.flag("explode"));
        if style.is_some() || explode.is_some() {
            let style = style.unwrap_or(Style::Form);
            styles.push((field, style, explode.unwrap_or(style == Style::Form)));
        }
    }
    Ok(styles)
}
