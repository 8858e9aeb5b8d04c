//! Reads the `Authorization` header.

use http::HeaderMap;
use http::header::{AUTHORIZATION, Entry};

use crate::error::Error;

const MAX_TOKEN_BYTES: usize = 16 * 1024;

/// Keeps the token out of any log that prints the headers.
pub(crate) fn hide_token(headers: &mut HeaderMap) {
    if let Entry::Occupied(mut values) = headers.entry(AUTHORIZATION) {
        values
            .iter_mut()
            .for_each(|value| value.set_sensitive(true));
    }
}

pub(super) fn bearer_token(headers: &HeaderMap) -> Result<Option<&str>, Error> {
    token(headers, b"bearer")
}

pub(super) fn dpop_token(headers: &HeaderMap) -> Result<Option<&str>, Error> {
    token(headers, b"dpop")
}

/// The length of `wanted` is in its type, so that each scheme's comparison is unrolled.
fn token<'a, const N: usize>(
    headers: &'a HeaderMap,
    wanted: &[u8; N],
) -> Result<Option<&'a str>, Error> {
    let mut lines = headers.get_all(AUTHORIZATION).into_iter();
    let Some(value) = lines.next() else {
        return Ok(None);
    };
    if lines.next().is_some() {
        return Err(Error::bad_authorization(
            "the request has more than one Authorization header",
        ));
    }
    let Some((scheme, rest)) = value.as_bytes().trim_ascii().split_at_checked(N) else {
        return Ok(None);
    };
    if !scheme.eq_ignore_ascii_case(wanted)
        || rest.first().is_some_and(|byte| !byte.is_ascii_whitespace())
    {
        return Ok(None);
    }
    match str::from_utf8(rest.trim_ascii()) {
        Ok("") => Err(Error::invalid_token("the bearer token is empty")),
        Ok(token) if token.len() > MAX_TOKEN_BYTES => Err(Error::invalid_token(
            "the bearer token is longer than 16 KiB",
        )),
        // The compiler vectorizes this, and not `is_ascii`.
        Ok(token) if token.bytes().fold(0, |all, byte| all | byte).is_ascii() => Ok(Some(token)),
        _ => Err(Error::invalid_token("the bearer token is not ASCII")),
    }
}
