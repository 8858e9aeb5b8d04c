//! Checks the headers that mirror the body against the body.

use std::borrow::Cow;

use http::HeaderMap;
use mcp_axum_protocol::{MirroredParam, Revision, header, meta};
use serde::Deserialize;
use serde_json::{Value, json};

use super::headers::{Headers, Lines, Target};
use crate::error::Error;
use crate::wire::{Envelope, Message, SERVED};

const VERSION_LABEL: &str = "MCP-Protocol-Version";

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

fn sent_revision<'a>(headers: &Headers<'a>) -> Result<Option<&'a [u8]>, Error> {
    let mut values = headers.revisions();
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
    headers: &Headers<'_>,
    message: &Message,
    served: &[Revision],
) -> Result<(), Error> {
    let missing = |key: &str, kind: &str| {
        Error::bad_params(format!(
            "revision {SERVED} needs `params._meta` to have `{key}`, {kind}"
        ))
    };
    let sent = sent_revision(headers)?;
    let in_body = message.named_revision();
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
    let is_handshake = in_body.is_none() && message.method() == "initialize";
    let other = is_handshake
        .then(|| other_revision_asked(message.bytes(), sent))
        .flatten();
    if sent != SERVED.as_str().as_bytes() || other.is_some() {
        let sent = String::from_utf8_lossy(sent);
        return Err(Error::unsupported_revision(&sent, served, other.as_deref()));
    }
    if message.id().is_none() {
        return Ok(());
    }
    if in_body.is_none() {
        return Err(missing(meta::PROTOCOL_VERSION, "a string"));
    }
    if !message.declares_capabilities() {
        return Err(missing(meta::CLIENT_CAPABILITIES, "an object"));
    }
    Ok(())
}

/// Checks `Mcp-Method` and `Mcp-Name`. An older revision needs no mirrored header, but a gateway
/// may have believed one that was sent.
pub(crate) fn check_mirrored_target(headers: Target<'_>, envelope: &Envelope) -> Result<(), Error> {
    let method = headers.method.single("Mcp-Method")?;
    // The specification asks for this header on requests only.
    let is_needed = envelope.revision() >= SERVED && envelope.id().is_some();
    if method != Some(envelope.method().as_bytes()) && (method.is_some() || is_needed) {
        return Err(mismatch("Mcp-Method", method, envelope.method()));
    }
    let name = envelope.name();
    name.map_or(Ok(()), |name| check_name_header(headers, envelope, name))
}

pub(crate) fn check_name_header(
    headers: Target<'_>,
    envelope: &Envelope,
    name: &str,
) -> Result<(), Error> {
    let sent = decoded(headers.name.single("Mcp-Name")?, "Mcp-Name")?;
    if sent.as_deref() != Some(name) && (sent.is_some() || envelope.revision() >= SERVED) {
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
    envelope: &Envelope,
    params: &[MirroredParam],
    arguments: &Value,
) -> Result<(), Error> {
    params.iter().try_for_each(|param| {
        let label = param.header();
        let sent = decoded(Lines::of(headers, label).single(label)?, label)?;
        if sent.is_none() && envelope.revision() < SERVED {
            return Ok(());
        }
        param
            .check(arguments, sent.as_deref())
            .map_err(Error::header_mismatch)
    })
}
