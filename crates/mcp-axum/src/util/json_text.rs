//! Reads JSON one level at a time, so that what is copied stays as it was written.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::Deserializer as _;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Result};

/// The text of each item of a list.
pub(crate) fn items(json: &str) -> Result<Vec<&str>> {
    let items: Vec<&RawValue> = serde_json::from_str(json)?;
    Ok(items.into_iter().map(RawValue::get).collect())
}

/// The quoted name and the text of each member of an object, in order. A name can come twice.
pub(crate) fn members(json: &str) -> Result<Vec<(&str, &str)>> {
    // A value is what lies between two names. To take it as a `RawValue` would read it twice.
    let names = Deserializer::from_str(json).deserialize_map(Names)?;
    let next_starts = names.iter().skip(1).map(|name| place(name, json).start);
    let ends = next_starts.chain([json.trim_ascii_end().len()]);
    let members = names.iter().zip(ends).map(|(name, end)| {
        let between = json[place(name, json).end..end].trim_ascii();
        (*name, between[1..between.len() - 1].trim_ascii())
    });
    Ok(members.collect())
}

/// Where `part` is in the text that it is a slice of.
#[inline]
pub(crate) fn place(part: &str, whole: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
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

struct Names;

impl<'de> Visitor<'de> for Names {
    type Value = Vec<&'de str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(
        self,
        mut map: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        let mut names = Vec::with_capacity(16);
        while let Some((name, IgnoredAny)) = map.next_entry::<&RawValue, _>()? {
            names.push(name.get());
        }
        Ok(names)
    }
}
