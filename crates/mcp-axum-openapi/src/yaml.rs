//! YAML as a JSON value.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use crate::{Error, syntax_error};

/// How many nodes, and how many bytes of text, aliases may add to a document.
const ALIASED_NODES: usize = 250_000;
const ALIASED_BYTES: usize = 32 << 20;

/// Twice this overflows a thread's stack in a debug build.
const DEPTH: usize = 64;

pub(crate) fn parse(text: &str) -> Result<Value, Error> {
    // The text is in memory already, so its length is no danger. Only what aliases add is.
    let nodes = text.len() + ALIASED_NODES;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: nodes,
            max_events: 2 * nodes,
            max_aliases: nodes,
            max_anchors: nodes,
            max_merge_keys: nodes,
            max_total_scalar_bytes: text.len() + ALIASED_BYTES,
            max_depth: DEPTH,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: ALIASED_NODES },
        // OpenAPI is YAML 1.2, where `on`, `no` and `y` are text.
        strict_booleans: true,
        // Such as `maximum: .inf`, which is then left out as a bound that is no number.
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        // Such as a postcode in an `enum`, whose zeros would be lost.
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
    };
    let parsed = serde_saphyr::from_str_with_options(text, options);
    parsed
        .map(|Wide(value)| value)
        .map_err(|error| syntax_error::in_yaml(text, &error))
}

/// Reads an integer past 64 bits as a float, as JSON text is read, where `Value` refuses it.
/// JavaScript's tools write the least `int64` as -9223372036854776000.
struct Wide(Value);

impl<'de> Deserialize<'de> for Wide {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        WideVisitor { is_enum: false }
            .deserialize(deserializer)
            .map(Self)
    }
}

struct WideVisitor {
    is_enum: bool,
}

impl<'de> DeserializeSeed<'de> for WideVisitor {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// A choice such as the version `3.10` stays text. The schema's `type` may make it a number again.
fn with_trailing_zeros(
    Spanned {
        value: Wide(choice),
        defined,
        ..
    }: Spanned<Wide>,
) -> Value {
    let width = defined.span().len() as usize;
    match choice.is_f64().then(|| choice.to_string()) {
        Some(text) if text.len() < width && !text.contains('e') => {
            (text.clone() + &"0".repeat(width - text.len())).into()
        }
        _ => choice,
    }
}

macro_rules! scalars {
    ($($method:ident($from:ty) as $to:ty),+) => {$(
        fn $method<E>(self, value: $from) -> Result<Value, E> {
            Ok((value as $to).into())
        }
    )+};
}

impl<'de> Visitor<'de> for WideVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON has")
    }

    scalars!(
        visit_bool(bool) as bool,
        visit_str(&str) as &str,
        visit_f64(f64) as f64
    );
    scalars!(visit_i64(i64) as i64, visit_u64(u64) as u64);
    scalars!(visit_i128(i128) as f64, visit_u128(u128) as f64);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        let mut next = || match self.is_enum {
            true => Ok(access.next_element()?.map(with_trailing_zeros)),
            false => Ok(access.next_element()?.map(|Wide(item)| item)),
        };
        while let Some(item) = next()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(key) = access.next_key::<Option<String>>()? {
            let key = key.unwrap_or_else(|| "null".to_owned());
            let member = access.next_value_seed(Self {
                is_enum: key == "enum",
            })?;
            members.insert(key, member);
        }
        Ok(members.into())
    }
}
