//! Checks the headers that mirror the body against the body.

use std::borrow::Cow;

use http::{HeaderMap, HeaderName, StatusCode};
use mcp_axum_protocol::{Message, MirroredParam, Revision, code, header, meta};
use serde_json::{Value, json};

use crate::error::Error;
use crate::wire::{Envelope, SERVED, envelope};

static PROTOCOL_VERSION: HeaderName = HeaderName::from_static(header::PROTOCOL_VERSION);
static METHOD: HeaderName = HeaderName::from_static(header::METHOD);
static NAME: HeaderName = HeaderName::from_static(header::NAME);

/// A header's one value. With two, a proxy and this server could each believe a different one.
fn single<'a>(
    values: http::header::GetAll<'a, http::HeaderValue>,
    label: &str,
) -> Result<Option<&'a [u8]>, Error> {
    let mut values = values.into_iter();
    match (values.next(), values.next()) {
        (first, None) => Ok(first.map(|value| value.as_bytes().trim_ascii())),
        _ => Err(Error::header_mismatch(format!(
            "the {label} header appears more than once"
        ))),
    }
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
pub fn unsupported(requested: &str, served: &[Revision]) -> Error {
    let requested: String = requested.chars().take(64).collect();
    let served: Vec<_> = served.iter().map(|revision| revision.as_str()).collect();
    let message = format!(
        "revision `{requested}` is not supported; this server speaks {}",
        served.join(", ")
    );
    Error::refusal(
        "unsupported_revision",
        StatusCode::BAD_REQUEST,
        code::UNSUPPORTED_REVISION,
        message,
    )
    .with_data(json!({"supported": served, "requested": requested}))
}

pub(super) fn check_revision<A>(
    headers: &HeaderMap,
    message: &Message<'_, A>,
    served: &[Revision],
) -> Result<(), Error> {
    const LABEL: &str = "MCP-Protocol-Version";
    let missing = |key: &str, kind: &str| {
        Error::bad_params(format!(
            "revision {SERVED} needs `params._meta` to have `{key}`, {kind}"
        ))
    };
    let sent = single(headers.get_all(&PROTOCOL_VERSION), LABEL)?;
    let request_meta = &message.params.meta;
    let in_body = request_meta
        .protocol_version
        .and_then(|raw| envelope::string(raw.get()));
    if let Some(in_body) = &in_body
        && sent != Some(in_body.as_bytes())
    {
        return Err(mismatch(LABEL, sent, in_body));
    }
    match sent {
        Some(sent) if sent == SERVED.as_str().as_bytes() => {}
        Some(sent) => return Err(unsupported(&String::from_utf8_lossy(sent), served)),
        None => {
            return Err(Error::header_mismatch(format!(
                "the {LABEL} header is missing; this server speaks only revision {SERVED}"
            )));
        }
    }
    if message.id.is_none() {
        return Ok(());
    }
    if in_body.is_none() {
        return Err(missing(meta::PROTOCOL_VERSION, "a string"));
    }
    if !request_meta
        .client_capabilities
        .is_some_and(|raw| raw.get().starts_with('{'))
    {
        return Err(missing(meta::CLIENT_CAPABILITIES, "an object"));
    }
    if request_meta.progress_token.is_some_and(|raw| {
        !raw.get()
            .starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit())
    }) {
        return Err(Error::bad_params(
            "`progressToken` must be a string or a number",
        ));
    }
    Ok(())
}

pub(super) fn check_target(headers: &HeaderMap, envelope: &Envelope) -> Result<(), Error> {
    let method = single(headers.get_all(&METHOD), "Mcp-Method")?;
    // The specification asks for this header on requests only.
    if method != Some(envelope.method().as_bytes()) && (method.is_some() || envelope.id().is_some())
    {
        return Err(mismatch("Mcp-Method", method, envelope.method()));
    }
    let Some(name) = envelope.name() else {
        return Ok(());
    };
    let sent = decoded(single(headers.get_all(&NAME), "Mcp-Name")?, "Mcp-Name")?;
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
        let sent = decoded(
            single(headers.get_all(param.header()), param.header())?,
            param.header(),
        )?;
        param
            .check(arguments, sent.as_deref())
            .map_err(Error::header_mismatch)
    })
}
