use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::{LogLevel, code, present};

/// A request or notification, borrowing from the body that carried it.
///
/// A member that appears twice is an error, so no other parser can read a different operation
/// from the same bytes.
#[derive(Debug)]
#[non_exhaustive]
pub struct Message<'a, A = &'a RawValue> {
    /// The id, a string or an integer, exactly as it was written. A notification has none.
    pub id: Option<&'a RawValue>,
    /// The method.
    pub method: Cow<'a, str>,
    /// The parameters that the server routes by.
    pub params: Params<'a, A>,
}

/// The members of `params` that are read before dispatch, left as JSON text.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Params<'a, A = &'a RawValue> {
    /// The tool or prompt.
    #[serde(borrow)]
    pub name: Option<&'a RawValue>,
    /// The resource.
    #[serde(borrow)]
    pub uri: Option<&'a RawValue>,
    /// The task.
    #[serde(borrow)]
    pub task_id: Option<&'a RawValue>,
    /// The arguments of a tool or prompt.
    pub arguments: Option<A>,
    /// The position in a list.
    #[serde(borrow)]
    pub cursor: Option<&'a RawValue>,
    /// The state that an `input_required` result handed out.
    #[serde(borrow)]
    pub request_state: Option<&'a RawValue>,
    /// The answers to an `input_required` result.
    #[serde(borrow, default, deserialize_with = "present")]
    pub input_responses: Option<&'a RawValue>,
    /// The request's metadata.
    #[serde(borrow, rename = "_meta", default, deserialize_with = "object")]
    pub meta: RawMeta<'a>,
}

impl<A> Default for Params<'_, A> {
    fn default() -> Self {
        Self {
            name: None,
            uri: None,
            task_id: None,
            arguments: None,
            cursor: None,
            request_state: None,
            input_responses: None,
            meta: RawMeta::default(),
        }
    }
}

/// The members of `_meta` that the specification defines for a request.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RawMeta<'a> {
    /// The revision.
    #[serde(borrow, rename = "io.modelcontextprotocol/protocolVersion")]
    pub protocol_version: Option<&'a RawValue>,
    /// What the client can do.
    #[serde(borrow, rename = "io.modelcontextprotocol/clientCapabilities")]
    pub client_capabilities: Option<&'a RawValue>,
    /// The least severe log message that the client wants.
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    pub log_level: Option<LogLevel>,
    /// The token for progress notifications, a string or a number.
    #[serde(borrow, rename = "progressToken")]
    pub progress_token: Option<&'a RawValue>,
    /// The W3C trace parent.
    #[serde(borrow)]
    pub traceparent: Option<&'a RawValue>,
    /// The W3C trace state.
    #[serde(borrow)]
    pub tracestate: Option<&'a RawValue>,
}

/// Why a body is not a [`Message`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Malformed<'a> {
    /// The request's id, if it could be read.
    pub id: Option<&'a RawValue>,
    /// The JSON-RPC error code.
    pub code: i32,
    /// The cause, for the client.
    pub message: String,
}

#[derive(Deserialize)]
#[serde(bound = "A: Deserialize<'de>")]
struct Whole<'a, A = &'a RawValue> {
    #[serde(borrow)]
    jsonrpc: Cow<'a, str>,
    #[serde(borrow, default, deserialize_with = "present")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Cow<'a, str>,
    #[serde(borrow, default, deserialize_with = "object")]
    params: Params<'a, A>,
}

impl<'a> Message<'a> {
    /// Parses a body in one pass.
    pub fn parse(body: &'a [u8]) -> Result<Self, Malformed<'a>> {
        let text = str::from_utf8(body).map_err(|_| Malformed {
            id: None,
            code: code::PARSE_ERROR,
            message: "the body is not UTF-8".to_owned(),
        })?;
        Self::parse_with_arguments(text)
    }
}

impl<'a, A: Deserialize<'a>> Message<'a, A> {
    /// As [`parse`](Message::parse), but the same pass reads the arguments as an `A`.
    pub fn parse_with_arguments(text: &'a str) -> Result<Self, Malformed<'a>> {
        let malformed = |id, code, message: &str| Malformed {
            id,
            code,
            message: message.to_owned(),
        };

        let Object(whole) = serde_json::from_str::<Object<Whole<'a, A>>>(text)
            .map_err(|error| diagnose(text, &error))?;
        if whole.id.is_some_and(|id| !is_id(id)) {
            return Err(malformed(
                None,
                code::INVALID_REQUEST,
                "`id` must be a string or an integer",
            ));
        }
        if whole.jsonrpc != "2.0" {
            return Err(malformed(
                whole.id,
                code::INVALID_REQUEST,
                r#"`jsonrpc` must be "2.0""#,
            ));
        }
        Ok(Self {
            id: whole.id,
            method: whole.method,
            params: whole.params,
        })
    }
}

fn is_id(id: &RawValue) -> bool {
    let text = id.get();
    text.starts_with('"')
        || text.bytes().all(|byte| byte.is_ascii_digit())
        || text
            .parse::<f64>()
            .is_ok_and(|number| number.fract() == 0.0)
}

/// Reads a refused body again, more loosely each time, to find its id and the part at fault.
fn diagnose<'a>(text: &'a str, error: &serde_json::Error) -> Malformed<'a> {
    #[derive(Deserialize)]
    struct Id<'a> {
        #[serde(borrow)]
        id: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Head {
        #[serde(rename = "jsonrpc")]
        _version: String,
        #[serde(rename = "method")]
        _method: String,
        #[serde(rename = "params")]
        _params: Option<serde::de::IgnoredAny>,
    }

    // Text that is not JSON has no id, so it is read no further.
    let json = match serde_json::from_str::<&RawValue>(text) {
        Ok(json) => json,
        Err(error) => {
            let fault = crate::JsonFault::new(text, &error);
            return Malformed {
                id: None,
                code: code::PARSE_ERROR,
                message: format!("the body is not JSON: {fault}"),
            };
        }
    };
    let id = serde_json::from_str::<Object<Id<'a>>>(text)
        .ok()
        .and_then(|Object(found)| found.id)
        .filter(|id| is_id(id));
    // Tracking the path allocates, so the first reading goes without it.
    let mut reader = serde_json::Deserializer::from_str(text);
    let error = serde_path_to_error::deserialize::<_, Object<Whole<'a>>>(&mut reader)
        .map_or_else(|located| located.to_string(), |_| error.to_string());
    let (code, message) = if json.get().starts_with('[') {
        (
            code::INVALID_REQUEST,
            "batches are not supported; send one request in each POST".to_owned(),
        )
    } else if id.is_some() && serde_json::from_str::<Head>(text).is_ok() {
        (
            code::INVALID_PARAMS,
            format!("`params` is malformed: {error}"),
        )
    } else {
        (
            code::INVALID_REQUEST,
            format!("the body is not a JSON-RPC request: {error}"),
        )
    };
    Malformed { id, code, message }
}

/// A derived `Deserialize` also takes an array of the fields in order. This takes objects only.
struct Object<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Members<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(members))
            }
        }

        deserializer
            .deserialize_map(Members(PhantomData))
            .map(Object)
    }
}

/// An object, or `null` for an empty one.
fn object<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::<Object<T>>::deserialize(deserializer)?
        .map_or_else(T::default, |Object(value)| value))
}
