//! The `Deprecation` (RFC 9745) and `Sunset` (RFC 8594) headers.

use std::time::{Duration, UNIX_EPOCH};

use http::{HeaderMap, HeaderValue};
use jiff::Timestamp;
use mcp_axum::BuildError;

pub(crate) struct Sunset {
    deprecation: HeaderValue,
    sunset: HeaderValue,
}

impl Sunset {
    pub(crate) fn parse([deprecated, removed]: &[String; 2]) -> Result<Self, BuildError> {
        let (deprecated, removed) = (time(deprecated)?, time(removed)?);
        if removed < deprecated {
            let problem = "the removal is before the deprecation; give the deprecation first";
            return Err(BuildError::setting("sunset", problem));
        }
        let value = |text: String| HeaderValue::try_from(text).expect("a date is ASCII");
        Ok(Self {
            deprecation: value(format!("@{deprecated}")),
            sunset: value(httpdate::fmt_http_date(
                UNIX_EPOCH + Duration::from_secs(removed),
            )),
        })
    }

    pub(crate) fn announce(&self, headers: &mut HeaderMap) {
        headers.insert("deprecation", self.deprecation.clone());
        headers.insert("sunset", self.sunset.clone());
    }
}

/// Seconds since 1970.
fn time(text: &str) -> Result<u64, BuildError> {
    let text = text.trim();
    let at_midnight = |_| format!("{text}T00:00:00Z").parse();
    let time = text.parse::<Timestamp>().or_else(at_midnight).ok();
    time.and_then(|time| time.as_second().try_into().ok())
        .ok_or_else(|| {
            let forms = "a date such as `2027-06-30`, or a time such as `2027-06-30T12:00:00Z`";
            BuildError::setting("sunset", format!("`{text}` must be {forms}"))
        })
}
