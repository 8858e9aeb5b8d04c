//! JSON text to a `Value` that has only one reading.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Number, Value};

use crate::error::Error;

/// Parses the member `what` of a request, which must be an object.
pub(crate) fn parse_object(what: &str, json: &str) -> Result<Value, Error> {
    match parse(json) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(Error::bad_params(format!("`{what}` must be an object"))),
        Err(error) => Err(Error::bad_params(format!("`{what}` is malformed: {error}"))),
    }
}

pub(super) fn parse(json: &str) -> Result<Value, serde_json::Error> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let value = Strict.deserialize(&mut deserializer)?;
    deserializer.end().map(|()| value)
}

/// A value read by the rules of [`parse_object`], as a part of a larger text.
pub(crate) struct StrictValue(pub(crate) Value);

impl<'de> serde::Deserialize<'de> for StrictValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Strict.deserialize(deserializer).map(Self)
    }
}

/// Unlike `Value`'s own parser, this refuses a repeated key, of which a proxy could read the
/// first and a handler the last. It also reads `1.0` as `1`, as JSON Schema does.
struct Strict;

/// serde_json gives keys with this prefix a meaning, so that a checked object could turn into
/// any other value on its way to the handler.
const PRIVATE_KEY: &str = "$serde_json::private::";

/// How serde_json passes a float on, when another crate has turned on `arbitrary_precision`.
const NUMBER_KEY: &str = "$serde_json::private::Number";

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        // `i64::MIN` itself is left out, because the integers below it round to it.
        let whole = (value.fract() == 0.0 && value > i64::MIN as f64).then_some(value as i128);
        let number = whole
            .filter(|whole| *whole <= u64::MAX.into())
            .and_then(Number::from_i128)
            .or_else(|| Number::from_f64(value));
        number
            .map(Value::Number)
            .ok_or_else(|| E::custom("number out of range"))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(item) = items.next_element_seed(Strict)? {
            array.push(item);
        }
        Ok(array.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = members.next_key::<String>()? {
            if key == NUMBER_KEY && object.is_empty() && Number::from_i128(i128::MAX).is_some() {
                return self.visit_f64(
                    members
                        .next_value::<String>()?
                        .parse()
                        .map_err(de::Error::custom)?,
                );
            }
            if key.starts_with(PRIVATE_KEY) {
                return Err(de::Error::custom(format_args!(
                    "the key `{key}` is reserved"
                )));
            }
            match object.entry(key) {
                Entry::Vacant(entry) => entry.insert(members.next_value_seed(Strict)?),
                Entry::Occupied(entry) => {
                    return Err(de::Error::custom(format_args!(
                        "the key `{}` appears twice",
                        entry.key()
                    )));
                }
            };
        }
        Ok(object.into())
    }
}
