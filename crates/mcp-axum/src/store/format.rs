//! The library's own records, which are JSON with a format version.

use super::Record;

/// The format version of a record that the library writes as JSON. Any other version fails to
/// decode, so an older release never misreads what a newer one wrote.
#[derive(Debug, Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "u8", into = "u8")]
pub struct Format<const VERSION: u8>;

impl<const VERSION: u8> TryFrom<u8> for Format<VERSION> {
    type Error = String;

    fn try_from(found: u8) -> Result<Self, String> {
        if found == VERSION {
            Ok(Self)
        } else {
            Err(format!(
                "it has format {found}, and this release reads format {VERSION}"
            ))
        }
    }
}

impl<const VERSION: u8> From<Format<VERSION>> for u8 {
    fn from(_: Format<VERSION>) -> Self {
        VERSION
    }
}

/// Reads a record that the library wrote as JSON.
pub fn decode<T: serde::de::DeserializeOwned>(record: &Record) -> Result<T, crate::error::Error> {
    serde_json::from_slice(&record.value).map_err(|error| {
        crate::error::Error::internal(format_args!("a stored record is unreadable: {error}"))
    })
}
