//! Finds JSON Web Tokens in text.

use std::ops::Range;
use std::sync::LazyLock;

use data_encoding::BASE64URL_NOPAD;
use regex::bytes::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::auth::secret_names::is_paging;

/// `{` and then a quote or white space, in Base64.
static START: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("eyJ|eyA|ewo|ew0|ewk").expect("the pattern is valid"));

/// How many starts are tried in one run of Base64, which keeps the search linear.
const MOST_TRIES: usize = 8;

/// `alg` tells a token from a cursor that is JSON in Base64 too.
#[derive(Deserialize)]
struct Header {
    #[serde(rename = "alg")]
    _algorithm: IgnoredAny,
    enc: Option<IgnoredAny>,
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

fn skip(text: &[u8], from: usize, passes: impl Fn(u8) -> bool) -> usize {
    from + text[from..]
        .iter()
        .take_while(|byte| passes(**byte))
        .count()
}

/// Where the token ends, if `header` is the first part of one.
fn end_of_token(text: &[u8], header: Range<usize>) -> Option<usize> {
    let after_padding = |end| skip(text, end, |byte| byte == b'=');
    let end_of_next =
        |end| (text.get(end) == Some(&b'.')).then(|| after_padding(skip(text, end + 1, is_base64)));
    let claims = after_padding(header.end);
    text.get(claims).filter(|byte| **byte == b'.')?;
    let header = BASE64URL_NOPAD.decode(&text[header]).ok()?;
    let header: Header = serde_json::from_slice(&header).ok()?;
    let third = end_of_next(end_of_next(claims)?)?;
    // An encrypted token has five parts.
    let fifth = header.enc.and_then(|_| end_of_next(end_of_next(third)?));
    Some(fifth.unwrap_or(third))
}

/// Whether `before` ends with the name of a URL's paging parameter, and its `=`.
fn names_a_page(before: &[u8]) -> bool {
    let name = before
        .strip_suffix(b"=")
        .and_then(|before| before.rsplit(|byte| !is_base64(*byte)).next());
    name.is_some_and(|name| is_paging(&String::from_utf8_lossy(name)))
}

pub(super) fn find(text: &[u8], found: &mut Vec<Range<usize>>) {
    let mut from = 0;
    while let Some(first) = START.find_at(text, from) {
        from = skip(text, first.start(), is_base64);
        let run = first.start()..from;
        let starts = START.find_iter(&text[run.clone()]).take(MOST_TRIES);
        let mut starts = starts.map(|start| run.start + start.start());
        let token = starts.find_map(|start| Some(start..end_of_token(text, start..run.end)?));
        if let Some(token) = token {
            from = token.end;
            if !names_a_page(&text[..token.start]) {
                found.push(token);
            }
        }
    }
}
