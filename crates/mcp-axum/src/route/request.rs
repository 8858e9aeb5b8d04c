//! From a call's arguments to a route's request.

use std::borrow::Cow;

use axum::extract::Request;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use mcp_axum_protocol::write_string;
use serde_json::Value;

use super::Body;
use super::arguments::{BodyField, RequestPlan};
use super::parameter::Parameter;
use super::values::{CallValues, FixedValues, ValueSource, invalid};

use crate::error::Error;

const SMALL_BODY: usize = 1024;

/// A media type, and the bytes of a body.
type Written = Option<(HeaderValue, Vec<u8>)>;

impl RequestPlan {
    pub(super) fn fill(
        &self,
        request: &mut Request,
        arguments: &mut Value,
        fixed: &FixedValues<'_>,
    ) -> Result<(), Error> {
        for (key, default) in &self.defaults {
            if arguments.get(key).is_none() {
                arguments[key] = default.clone();
            }
        }
        self.nested.apply(arguments, fixed)?;
        let mut values = CallValues { arguments, fixed };
        if !self.method.is_safe() {
            self.refuse_empty_lists(&values)?;
        }
        *request.uri_mut() = self.uri.uri(&values)?;
        *request.method_mut() = self.method.clone();
        let headers = request.headers_mut();
        for (parameter, source) in &self.headers {
            add_header(headers, parameter, source, &values)?;
        }
        let accepted = const { HeaderValue::from_static("application/json, */*;q=0.8") };
        headers.insert(ACCEPT, accepted);
        let written = match (&self.body, &self.json_type, self.whole_body) {
            (None, ..) => None,
            (Some(body), Some(json), None) => self.json_of_fields(body, json, &values)?,
            (Some(body), ..) => self.any_body(body, &mut values)?,
        };
        if let Some((media_type, bytes)) = written {
            headers.insert(CONTENT_TYPE, media_type);
            let (bytes, length) = with_length(bytes)?;
            headers.insert(CONTENT_LENGTH, length);
            *request.body_mut() = bytes.into();
        }
        Ok(())
    }

    /// The usual body needs no map in between.
    fn json_of_fields(
        &self,
        body: &Body,
        media_type: &HeaderValue,
        values: &CallValues<'_>,
    ) -> Result<Written, Error> {
        let mut json = Vec::with_capacity(128);
        json.push(b'{');
        for BodyField {
            name,
            label,
            source,
        } in &self.fields
        {
            if let Some(value) = values.field(name, source)? {
                write_member(&mut json, label, &value).map_err(Error::internal)?;
            }
        }
        let is_sent = json.len() > 1 || body.required;
        json.push(b'}');
        Ok(is_sent.then(|| (media_type.clone(), json)))
    }

    #[inline(never)]
    fn any_body(&self, body: &Body, values: &mut CallValues<'_>) -> Result<Written, Error> {
        let mut fields = Vec::with_capacity(self.fields.len());
        for BodyField { name, source, .. } in &self.fields {
            fields.extend(
                values
                    .take(name, source)?
                    .map(|value| (name.clone(), value)),
            );
        }
        let whole = self
            .whole_body
            .and_then(|key| values.arguments.get_mut(key));
        let value = match whole.map(Value::take) {
            Some(Value::Object(mut members)) => {
                members.extend(fields);
                members.into()
            }
            Some(Value::Null) | None if fields.is_empty() && !body.required => return Ok(None),
            Some(other) => other,
            None => fields.into_iter().collect(),
        };
        let file_name = |field: &str| {
            let (_, key) = self.file_names.iter().find(|(name, _)| name == field)?;
            values.arguments[key].as_str()
        };
        let (media_type, bytes) = body.write(&value, file_name)?;
        Ok(Some((
            media_type.try_into().map_err(Error::internal)?,
            bytes,
        )))
    }
}

/// A body and its `Content-Length`. A small one shares its allocation with the header, which can
/// outlive it.
fn with_length(mut bytes: Vec<u8>) -> Result<(Bytes, HeaderValue), Error> {
    let (length, mut digits) = (bytes.len(), itoa::Buffer::new());
    if length > SMALL_BODY {
        return Ok((bytes.into(), length.into()));
    }
    let digits = digits.format(length).as_bytes();
    bytes.reserve_exact(digits.len());
    bytes.extend_from_slice(digits);
    let mut bytes = Bytes::from(bytes);
    let length = HeaderValue::from_maybe_shared(bytes.split_off(length));
    Ok((bytes, length.map_err(Error::internal)?))
}

fn write_member(json: &mut Vec<u8>, label: &str, value: &Value) -> serde_json::Result<()> {
    if json.len() > 1 {
        json.push(b',');
    }
    json.extend_from_slice(label.as_bytes());
    match value {
        Value::String(text) => write_string(json, text),
        _ => serde_json::to_writer(json, value)?,
    }
    Ok(())
}

#[inline(never)]
fn add_header(
    headers: &mut HeaderMap,
    parameter: &Parameter,
    source: &ValueSource,
    values: &CallValues<'_>,
) -> Result<(), Error> {
    let Some(value) = values.parameter(&parameter.name, source)? else {
        return Ok(());
    };
    let text = parameter.inline(&value, |text| Cow::Borrowed(text));
    let value = HeaderValue::try_from(&*text).map_err(|_| {
        invalid(
            &parameter.name,
            "cannot hold a line break or control character",
        )
    })?;
    let name: http::HeaderName = parameter.name.parse().map_err(Error::internal)?;
    headers.append(name, value);
    Ok(())
}
