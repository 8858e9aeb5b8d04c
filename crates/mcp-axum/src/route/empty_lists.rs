//! A query or a form has no way to write an empty list. The route would see no value at all, so
//! "delete those with none of these ids" could delete everything.

use serde_json::Value;

use super::arguments::RequestPlan;
use super::values::{CallValues, ValueSource, invalid};
use crate::error::Error;

impl RequestPlan {
    /// For a route that writes.
    pub(super) fn refuse_empty_lists(&self, values: &CallValues<'_>) -> Result<(), Error> {
        let check = |source: &ValueSource, nested| match source {
            ValueSource::Argument(key) => refuse(key, &values.arguments[key], nested),
            ValueSource::Fixed(_) => Ok(()),
        };
        for (_, source) in self.uri.query.iter().filter(|(it, _)| !it.as_json) {
            check(source, true)?;
        }
        let Some(body) = self.body.as_ref().filter(|_| self.json_type.is_none()) else {
            return Ok(());
        };
        // An object in a multipart body is written as JSON.
        let nested = !body.is_multipart();
        for field in &self.fields {
            check(&field.source, nested)?;
        }
        let whole = (self.whole_body).and_then(|key| values.arguments[key].as_object());
        (whole.into_iter().flatten()).try_for_each(|(name, field)| refuse(name, field, nested))
    }
}

fn refuse(name: &str, value: &Value, nested: bool) -> Result<(), Error> {
    match value {
        Value::Array(items) if items.iter().all(Value::is_null) => Err(invalid(
            &name[..name.floor_char_boundary(80)],
            "has an empty list, which this route cannot tell from no value; give at least one item, or leave it out if that is what you mean",
        )),
        Value::Array(items) if nested => items.iter().try_for_each(|it| refuse(name, it, true)),
        Value::Object(all) if nested => all.values().try_for_each(|it| refuse(name, it, true)),
        _ => Ok(()),
    }
}
