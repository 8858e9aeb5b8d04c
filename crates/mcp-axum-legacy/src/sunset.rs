//! The `Deprecation` (RFC 9745) and `Sunset` (RFC 8594) headers.

use std::time::{Duration, UNIX_EPOCH};

use http::{HeaderMap, HeaderValue};
use mcp_axum::BuildError;

/// In seconds since 1970. An HTTP date has four digits for its year.
const YEAR_10000: u64 = 253_402_300_800;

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

/// Seconds since 1970, from a date or an RFC 3339 time.
fn time(text: &str) -> Result<u64, BuildError> {
    let text = text.trim();
    let seconds = rfc3339(text).or_else(|| rfc3339(&format!("{text}T00:00:00Z")));
    seconds.filter(|it| *it < YEAR_10000).ok_or_else(|| {
        let forms = "a date such as `2027-06-30`, or a time such as `2027-06-30T12:00:00Z`";
        BuildError::setting("sunset", format!("`{text}` must be {forms}"))
    })
}

/// humantime reads only UTC, so an offset is applied here.
fn rfc3339(text: &str) -> Option<u64> {
    let utc = |time: &str| {
        let time = humantime::parse_rfc3339(&format!("{time}Z")).ok()?;
        Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
    };
    let text = text.to_ascii_uppercase().replace(' ', "T");
    if let Some(time) = text.strip_suffix('Z') {
        return utc(time);
    }
    let (local, offset) = text.rsplit_once(['+', '-'])?;
    let (time, offset) = (utc(local)?, utc(&format!("1970-01-01T{offset}:00"))?);
    match text[local.len()..].starts_with('+') {
        true => time.checked_sub(offset),
        false => Some(time + offset),
    }
}

#[cfg(test)]
mod tests {
    use super::time;

    #[test]
    fn each_form_of_a_time_is_read_as_utc() {
        for text in [
            "2027-01-01",
            "2027-01-01T00:00:00Z",
            "2027-01-01 00:00:00.250z",
            "2027-01-01T05:30:00+05:30",
            "2026-12-31T16:00:00-08:00",
        ] {
            assert_eq!(time(text).ok(), Some(1_798_761_600), "{text}");
        }
    }

    #[test]
    fn a_time_that_is_ambiguous_or_out_of_range_is_refused() {
        for text in [
            "2027-02-30",
            "2027-01-01T00:00:00",
            "2027-01-01T00:00:00+24:00",
            "1970-01-01T00:00:00+01:00",
            "9999-12-31T23:00:00-05:00",
        ] {
            assert!(time(text).is_err(), "{text}");
        }
    }
}
