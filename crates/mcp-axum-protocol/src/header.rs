//! The headers that mirror a request's body, and how their values are written.

use std::borrow::Cow;

use data_encoding::BASE64;

/// Mirrors the revision in `_meta`.
pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
/// Mirrors `method`.
pub const METHOD: &str = "mcp-method";
/// Mirrors the parameter that [`name_param`] gives.
pub const NAME: &str = "mcp-name";

const BASE64_OPEN: &str = "=?base64?";
const BASE64_CLOSE: &str = "?=";

/// The member of `params` that names the target of `method`, and that `Mcp-Name` mirrors.
pub fn name_param(method: &str) -> Option<&'static str> {
    match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
        _ => None,
    }
}

/// The values in the lines of one header. Clients that merge their own headers with the user's can
/// repeat a value, on two lines or on one.
pub fn values<'a, L: AsRef<[u8]> + 'a>(
    lines: impl IntoIterator<Item = &'a L>,
) -> impl Iterator<Item = &'a [u8]> {
    let values = (lines.into_iter()).flat_map(|line| line.as_ref().split(|byte| *byte == b','));
    values
        .map(<[u8]>::trim_ascii)
        .filter(|value| !value.is_empty())
}

/// Reads the value of `Mcp-Name` or `Mcp-Param-*`. The error says what is wrong with it.
pub fn decode(value: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    let text = str::from_utf8(value.trim_ascii())
        .ok()
        .filter(|text| is_plain(text))
        .ok_or("has characters outside visible ASCII; send it as =?base64?...?=")?;
    let Some(encoded) = base64_part(text) else {
        return Ok(Cow::Borrowed(text));
    };
    // The library would read on after padding, where a gateway may stop.
    let bytes = (BASE64.decode(encoded.as_bytes()).ok())
        .filter(|_| !encoded.trim_end_matches('=').contains('='))
        .ok_or("is not valid padded Base64")?;
    String::from_utf8(bytes)
        .map(Cow::Owned)
        .map_err(|_| "is Base64 of text that is not UTF-8")
}

/// Writes `text` as the value of `Mcp-Name` or `Mcp-Param-*`.
pub fn encode(text: &str) -> Cow<'_, str> {
    if is_plain(text) && text.trim_ascii() == text && base64_part(text).is_none() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!(
        "{BASE64_OPEN}{}{BASE64_CLOSE}",
        BASE64.encode(text.as_bytes())
    ))
}

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t'))
}

fn base64_part(text: &str) -> Option<&str> {
    text.strip_prefix(BASE64_OPEN)?.strip_suffix(BASE64_CLOSE)
}

#[cfg(test)]
mod tests {
    use super::{decode, encode};

    #[test]
    fn awkward_text_survives_a_round_trip() {
        for text in ["plain", "", " padded ", "a\r\nb", "世界", "=?base64?aGk=?="] {
            assert_eq!(decode(encode(text).as_bytes()).unwrap(), text);
        }
    }

    #[test]
    fn only_the_exact_sentinel_means_base64() {
        assert_eq!(decode(b" =?base64?aGk=?= ").unwrap(), "hi");
        assert_eq!(decode(b"=?BASE64?aGk=?=").unwrap(), "=?BASE64?aGk=?=");
        assert!(decode(b"=?base64?aGk?=").is_err());
        assert!(decode(b"=?base64?aGk=aGk=?=").is_err());
        assert!(decode(b"=?base64?aGk=====?=").is_err());
        assert!(decode("é".as_bytes()).is_err());
    }
}
