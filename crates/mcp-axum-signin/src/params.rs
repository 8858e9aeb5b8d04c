//! The parameters of a query or a form, read as RFC 6749 says: an empty one is absent, and a
//! repeated one is an error.

use std::time::Duration;

use axum::body::{Body, Bytes};
use http::StatusCode;

use crate::oauth_error::OAuthError;
use crate::secret;

const MAX_BODY_BYTES: usize = 32 * 1024;
const UPLOAD_TIME: Duration = Duration::from_secs(10);

pub(crate) struct OAuthParams(Vec<(String, String)>);

impl OAuthParams {
    pub(crate) fn parse(encoded: impl AsRef<[u8]>) -> Self {
        let pairs = form_urlencoded::parse(encoded.as_ref()).into_owned();
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub(crate) async fn from_form(body: Body) -> Result<Self, OAuthError> {
        let bytes = read_body(body).await?;
        if bytes.trim_ascii_start().starts_with(b"{") {
            return Err(OAuthError::request(
                "The body must be application/x-www-form-urlencoded, not JSON.",
            ));
        }
        Ok(Self::parse(bytes.trim_ascii()))
    }

    pub(crate) fn all<'a, 'b>(
        &'a self,
        name: &'b str,
    ) -> impl Iterator<Item = &'a str> + use<'a, 'b> {
        let named = self.0.iter().filter(move |(found, _)| found == name);
        named.map(|(_, value)| value.as_str())
    }

    /// The same for the same parameters, however they are ordered and encoded.
    pub(crate) fn digest(mut self) -> String {
        self.0.sort();
        secret::digest(&encode(
            self.0.iter().map(|(name, value)| (&**name, &**value)),
        ))
    }

    pub(crate) fn get(&self, name: &str) -> Result<Option<&str>, OAuthError> {
        if self.all(name).count() > 1 {
            let description = format!("The request has more than one {name}.");
            return Err(OAuthError::request(description));
        }
        Ok(self.all(name).next())
    }

    pub(crate) fn required(&self, name: &str) -> Result<&str, OAuthError> {
        self.get(name)?
            .ok_or_else(|| OAuthError::request(format!("The request has no {name}.")))
    }
}

pub(crate) async fn read_body(body: Body) -> Result<Bytes, OAuthError> {
    let read = axum::body::to_bytes(body, MAX_BODY_BYTES);
    match tokio::time::timeout(UPLOAD_TIME, read).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) => Err(
            OAuthError::request("The body is cut off, or longer than 32 KiB.")
                .with_status(StatusCode::PAYLOAD_TOO_LARGE),
        ),
        Err(_) => Err(OAuthError::request("The body took longer than 10 s.")
            .with_status(StatusCode::REQUEST_TIMEOUT)),
    }
}

pub(crate) fn encode<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

/// Adds to the query of a URL that has no fragment, and leaves the rest of it as written.
pub(crate) fn append<'a>(url: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let separator = if url.contains('?') { '&' } else { '?' };
    format!("{url}{separator}{}", encode(pairs))
}
