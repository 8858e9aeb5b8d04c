//! A request's body, and how a value is written as one.

use std::borrow::Cow;

use data_encoding::BASE64_NOPAD;
use http::HeaderValue;
use serde_json::Value;

use super::parameter::{self, Parameter, Style};
use super::{arguments, multipart};
use crate::error::Error;
use crate::schema::{self, one_or_many};

const JSON: &str = "application/json";

/// A request body whose schema is known only at run time.
///
/// JSON, a form, `multipart/form-data` and text are written from the value. Bytes, as the whole
/// body or as a part, are a string schema with `"contentEncoding": "base64"`.
#[derive(Debug, Clone)]
#[must_use]
pub struct Body {
    media_type: String,
    pub(super) schema: Value,
    pub(super) required: bool,
    part_types: Vec<(String, String)>,
    styled_fields: Vec<Parameter>,
}

#[derive(PartialEq)]
enum Encoding {
    Json,
    Form,
    Multipart,
    Bytes,
    Text,
}

/// A media type without its parameters, in lower case.
pub(super) fn essence(media_type: &str) -> Cow<'_, str> {
    if media_type == JSON {
        return JSON.into();
    }
    let essence = media_type.split(';').next().unwrap_or_default();
    essence.trim().to_ascii_lowercase().into()
}

pub(super) fn is_json(essence: &str) -> bool {
    essence.ends_with("/json") || essence.ends_with("+json")
}

fn has_type(schema: &Value, name: &str) -> bool {
    one_or_many(&schema["type"]).iter().any(|it| it == name)
}

fn is_object(schema: &Value) -> bool {
    has_type(schema, "object") || schema.get("properties").is_some()
}

/// Whether the schema is of bytes, or of a list of them.
pub(super) fn is_bytes(schema: &Value) -> bool {
    let branches = ["anyOf", "oneOf"]
        .into_iter()
        .filter_map(|keyword| schema[keyword].as_array());
    schema["contentEncoding"] == "base64"
        || schema
            .get("items")
            .into_iter()
            .chain(branches.flatten())
            .any(is_bytes)
}

/// Models wrap lines, drop the padding, use the URL-safe alphabet, or send a `data:` URL.
pub(super) fn bytes(name: &str, value: &Value) -> Result<Vec<u8>, Error> {
    let text = parameter::text(value);
    let text = text.split_once(";base64,").map_or(&*text, |(_, data)| data);
    let text = text
        .replace(char::is_whitespace, "")
        .replace('-', "+")
        .replace('_', "/");
    let digits = text.trim_end_matches('=');
    (BASE64_NOPAD.decode(digits.as_bytes()).ok())
        .filter(|_| text.len() <= digits.len().next_multiple_of(4))
        .ok_or_else(|| Error::invalid_arguments(format_args!("`{name}` must be base64")))
}

/// A type to send for one that a document may give as a range or a list, such as `image/*`.
pub(super) fn concrete(media_type: &str) -> &str {
    let first = media_type.split(',').next().unwrap_or_default().trim();
    if first.contains('*') {
        "application/octet-stream"
    } else {
        first
    }
}

impl Body {
    /// A body that the caller must give.
    pub fn new(media_type: impl Into<String>, schema: Value) -> Self {
        Self {
            media_type: media_type.into(),
            schema,
            required: true,
            part_types: Vec::new(),
            styled_fields: Vec::new(),
        }
    }

    /// Sends no body unless the caller gives some of it.
    pub fn optional(mut self) -> Self {
        self.required = false;
        self
    }

    /// Sets the media type of one part of a multipart body.
    pub fn part_type(mut self, field: impl Into<String>, media_type: impl Into<String>) -> Self {
        self.part_types.push((field.into(), media_type.into()));
        self
    }

    /// Sets how a list in one field of a URL-encoded form is written. An object is always written
    /// as [`Style::DeepObject`], unless `explode` is false.
    pub fn field_style(mut self, field: impl Into<String>, style: Style, explode: bool) -> Self {
        let field = Parameter::query(field, Value::Null);
        self.styled_fields.push(field.style(style).explode(explode));
        self
    }

    pub(super) fn type_of_part(&self, field: &str) -> Option<&str> {
        let found = self.part_types.iter().find(|(name, _)| name == field);
        found.map(|(_, media_type)| concrete(media_type))
    }

    fn encoding(&self) -> Encoding {
        match &*essence(&self.media_type) {
            "application/x-www-form-urlencoded" => Encoding::Form,
            "multipart/form-data" => Encoding::Multipart,
            essence if is_json(essence) => Encoding::Json,
            _ if is_bytes(&self.schema) => Encoding::Bytes,
            essence if essence.contains('*') && !has_type(&self.schema, "string") => Encoding::Json,
            _ => Encoding::Text,
        }
    }

    pub(super) fn is_form(&self) -> bool {
        self.encoding() == Encoding::Form
    }

    /// As query parameters: one for each field of a form, or else the one called `name`.
    pub(super) fn into_query(self, name: &str) -> Vec<Parameter> {
        let encoding = self.encoding();
        if encoding != Encoding::Form || !arguments::is_plain_object(&self.schema) {
            let mut whole = Parameter::query(name, self.schema);
            whole.required = self.required;
            whole.is_whole_query = encoding != Encoding::Form;
            whole.as_json = encoding == Encoding::Json;
            return vec![whole];
        }
        let parameter = |(name, field): (&String, &Value)| {
            let styled = self.styled_fields.iter().find(|it| it.name == *name);
            let mut parameter = styled
                .cloned()
                .unwrap_or_else(|| Parameter::query(name, Value::Null));
            if parameter.explodes() && (is_object(field) || is_object(&field["items"])) {
                parameter = parameter.style(Style::DeepObject);
            }
            parameter.schema = field.clone();
            parameter.required = self.required && schema::is_required(&self.schema, name);
            parameter
        };
        schema::properties(&self.schema).map(parameter).collect()
    }

    pub(super) fn is_multipart(&self) -> bool {
        self.encoding() == Encoding::Multipart
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let types = self.part_types.iter().map(|(_, media_type)| media_type);
        if let Some(bad) = types.chain([&self.media_type]).find(|media_type| {
            !media_type.contains('/') || HeaderValue::try_from(*media_type).is_err()
        }) {
            return Err(format!("`{bad}` is not a media type"));
        }
        let is_object = is_object(&self.schema);
        let fits = match self.encoding() {
            Encoding::Text => !is_object && !has_type(&self.schema, "array"),
            Encoding::Form | Encoding::Multipart => is_object || self.schema.get("type").is_none(),
            Encoding::Json | Encoding::Bytes => true,
        };
        fits.then_some(()).ok_or_else(|| {
            format!(
                "its body cannot be written as `{}`; use JSON, a form, text or bytes",
                self.media_type
            )
        })
    }

    fn sent_type(&self) -> &str {
        match self.media_type.contains('*') && self.encoding() == Encoding::Json {
            true => JSON,
            false => concrete(&self.media_type),
        }
    }

    /// The type that it is sent as, if it is written as JSON.
    pub(super) fn json_type(&self) -> Option<HeaderValue> {
        (self.encoding() == Encoding::Json).then(|| self.sent_type().try_into().ok())?
    }

    /// The media type and the bytes. `file_name` gives that of a multipart field.
    pub(super) fn write<'a>(
        &self,
        value: &Value,
        file_name: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<(String, Vec<u8>), Error> {
        let fields = || {
            value
                .as_object()
                .ok_or_else(|| Error::invalid_arguments("`body` must be an object"))
        };
        let bytes = match self.encoding() {
            Encoding::Multipart => return multipart::write(self, fields()?, file_name),
            Encoding::Bytes => bytes("body", value)?,
            Encoding::Text => parameter::text(value).into_owned().into_bytes(),
            Encoding::Json => serde_json::to_vec(value).map_err(Error::internal)?,
            Encoding::Form => {
                parameter::check_spread("body", value)?;
                let pairs = fields()?.iter().filter(|(_, field)| !field.is_null());
                parameter::join(
                    pairs
                        .flat_map(|(name, field)| self.form_field(name, field))
                        .collect(),
                )
                .into_bytes()
            }
        };
        Ok((self.sent_type().to_owned(), bytes))
    }

    fn form_field(&self, name: &str, value: &Value) -> Vec<(String, String)> {
        let plain = Parameter::query(name, Value::Null);
        let styled = self.styled_fields.iter().find(|field| field.name == name);
        let field = styled.unwrap_or(&plain);
        // Brackets keep an object's members from posing as other fields, and form parsers read them.
        if field.explodes() && one_or_many(value).iter().any(Value::is_object) {
            return plain.style(Style::DeepObject).pairs(value);
        }
        field.pairs(value)
    }
}
