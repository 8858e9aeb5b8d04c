//! Reads JSON one level at a time, so that what is copied stays as it was written.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer as _;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Result};

/// The text of each item of a list.
pub(crate) fn items(json: &str) -> Result<Vec<&str>> {
    let items: Vec<&RawValue> = serde_json::from_str(json)?;
    Ok(items.into_iter().map(RawValue::get).collect())
}

/// The quoted name and the text of each member of an object, in order. A name can come twice.
pub(crate) fn members(json: &str) -> Result<Vec<(&str, &str)>> {
    Deserializer::from_str(json).deserialize_map(Members)
}

/// A member's name, without its quotes and escapes.
pub(crate) fn name(quoted: &str) -> Cow<'_, str> {
    match quoted.bytes().any(|byte| byte == b'\\') {
        true => serde_json::from_str::<String>(quoted)
            .unwrap_or_default()
            .into(),
        false => quoted[1..quoted.len() - 1].into(),
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(&'de str, &'de str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(
        self,
        mut map: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            members.push((name.get(), value.get()));
        }
        Ok(members)
    }
}
