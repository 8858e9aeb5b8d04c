//! Checks the headers that mirror the body against the body.

use std::borrow::Cow;

use http::{HeaderMap, HeaderValue, StatusCode};
use mcp_axum_protocol::{MirroredParam, Revision, code, header, meta};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::Error;
use crate::layers::{Header, Sent};
use crate::wire::{Envelope, Members, SERVED, envelope};

const VERSION_LABEL: &str = "MCP-Protocol-Version";

/// A header's one value. With two, a proxy and this server could each believe a different one.
fn only<'a>(
    first: Option<&'a HeaderValue>,
    is_repeated: bool,
    label: &str,
) -> Result<Option<&'a [u8]>, Error> {
    match is_repeated {
        false => Ok(first.map(|value| value.as_bytes().trim_ascii())),
        true => Err(Error::header_mismatch(format!(
            "the {label} header appears more than once"
        ))),
    }
}

fn single<'a>(sent: &Sent<'a>, header: Header, label: &str) -> Result<Option<&'a [u8]>, Error> {
    only(sent.first(header), sent.is_repeated(header), label)
}

fn decoded<'a>(value: Option<&'a [u8]>, label: &str) -> Result<Option<Cow<'a, str>>, Error> {
    value
        .map(header::decode)
        .transpose()
        .map_err(|problem| Error::header_mismatch(format!("the {label} header {problem}")))
}

fn mismatch(label: &str, sent: Option<&[u8]>, body: &str) -> Error {
    Error::header_mismatch(match sent {
        Some(sent) => format!(
            "the {label} header says `{}`, but the body says `{body}`",
            String::from_utf8_lossy(sent)
        ),
        None => {
            format!("the {label} header is missing; revision {SERVED} needs it to say `{body}`")
        }
    })
}

/// The error for a revision that is not among those `served`.
/// `otherwise` says where the request has another revision than its header.
pub fn unsupported(requested: &str, served: &[Revision], otherwise: Option<&str>) -> Error {
    let requested: String = requested.chars().take(64).collect();
    let served: Vec<_> = served.iter().map(|revision| revision.as_str()).collect();
    let cause = match otherwise {
        Some(other) => format!("the {VERSION_LABEL} header says `{requested}`, but {other}"),
        None => format!("revision `{requested}` is not supported"),
    };
    let message = format!("{cause}; this server speaks {}", served.join(", "));
    match served.contains(&&*requested) {
        // Such a request lacks the `_meta` of that revision.
        true => Error::bad_params(message),
        false => Error::refusal(
            "unsupported_revision",
            StatusCode::BAD_REQUEST,
            code::UNSUPPORTED_REVISION,
            message,
        ),
    }
    .with_data(json!({"supported": served, "requested": requested}))
}

fn sent_revision<'a>(headers: &Sent<'a>) -> Result<Option<&'a [u8]>, Error> {
    let is_served = |line: &HeaderValue| line == SERVED.as_str();
    if headers.first(Header::Version).is_some_and(is_served)
        && !headers.is_repeated(Header::Version)
    {
        return Ok(Some(SERVED.as_str().as_bytes()));
    }
    let mut values = header::values(headers.all(Header::Version));
    let first = values.next();
    let Some(both) = first.zip(values.find(|other| Some(*other) != first)) else {
        return Ok(first);
    };
    let [first, other] = <[_; 2]>::from(both).map(String::from_utf8_lossy);
    Err(Error::header_mismatch(format!(
        "the {VERSION_LABEL} header appears more than once, as `{first:.64}` and `{other:.64}`"
    )))
}

/// Says so if the handshake of an older revision asks for another than its header names.
fn other_revision_asked(body: &[u8], sent: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Handshake {
        params: Params,
    }
    #[derive(Deserialize)]
    struct Params {
        #[serde(rename = "protocolVersion")]
        date: String,
    }
    let Params { date } = serde_json::from_slice::<Handshake>(body).ok()?.params;
    (date.as_bytes() != sent).then(|| format!("`initialize` asks for `{date:.64}`"))
}

pub(super) fn check_revision(
    headers: &Sent<'_>,
    body: &[u8],
    message: &Members<'_>,
    served: &[Revision],
) -> Result<(), Error> {
    let missing = |key: &str, kind: &str| {
        Error::bad_params(format!(
            "revision {SERVED} needs `params._meta` to have `{key}`, {kind}"
        ))
    };
    let sent = sent_revision(headers)?;
    let in_body = message.protocol_version.and_then(envelope::string);
    if let Some(in_body) = &in_body
        && sent != Some(in_body.as_bytes())
    {
        return Err(mismatch(VERSION_LABEL, sent, in_body));
    }
    let Some(sent) = sent else {
        let served: Vec<_> = served.iter().map(|revision| revision.as_str()).collect();
        let message = format!(
            "the {VERSION_LABEL} header is missing; this server speaks only revision {}",
            served.join(", ")
        );
        return Err(Error::header_mismatch(message).with_data(json!({"supported": served})));
    };
    let is_handshake = in_body.is_none() && message.method == "initialize";
    let other = is_handshake
        .then(|| other_revision_asked(body, sent))
        .flatten();
    if sent != SERVED.as_str().as_bytes() || other.is_some() {
        let sent = String::from_utf8_lossy(sent);
        return Err(unsupported(&sent, served, other.as_deref()));
    }
    if message.id.is_none() {
        return Ok(());
    }
    if in_body.is_none() {
        return Err(missing(meta::PROTOCOL_VERSION, "a string"));
    }
    if !message
        .capabilities
        .is_some_and(|json| json.starts_with('{'))
    {
        return Err(missing(meta::CLIENT_CAPABILITIES, "an object"));
    }
    if message
        .progress_token
        .is_some_and(|json| !json.starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit()))
    {
        return Err(Error::bad_params(
            "`progressToken` must be a string or a number",
        ));
    }
    Ok(())
}

pub(super) fn check_target(headers: &Sent<'_>, envelope: &Envelope) -> Result<(), Error> {
    let method = single(headers, Header::Method, "Mcp-Method")?;
    // The specification asks for this header on requests only.
    if method != Some(envelope.method().as_bytes()) && (method.is_some() || envelope.id().is_some())
    {
        return Err(mismatch("Mcp-Method", method, envelope.method()));
    }
    let name = envelope.name();
    name.map_or(Ok(()), |name| check_name_header(headers, name))
}

pub(crate) fn check_name_header(headers: &Sent<'_>, name: &str) -> Result<(), Error> {
    let sent = decoded(single(headers, Header::Name, "Mcp-Name")?, "Mcp-Name")?;
    if sent.as_deref() != Some(name) {
        return Err(mismatch(
            "Mcp-Name",
            sent.as_deref().map(str::as_bytes),
            name,
        ));
    }
    Ok(())
}

pub(crate) fn check_mirrored_params(
    headers: &HeaderMap,
    params: &[MirroredParam],
    arguments: &Value,
) -> Result<(), Error> {
    params.iter().try_for_each(|param| {
        let (label, mut lines) = (param.header(), headers.get_all(param.header()).into_iter());
        let sent = decoded(only(lines.next(), lines.next().is_some(), label)?, label)?;
        param
            .check(arguments, sent.as_deref())
            .map_err(Error::header_mismatch)
    })
}
