//! What the library's records are made with, for a [plugin](crate::host) that keeps its own.
//!
//! A record is JSON with a [`Format`]. Its key is a prefix and a [`digest`], so that it holds no
//! id that a reader of the store could use. Times in it are milliseconds since 1970.

use super::Record;
pub use crate::auth::principal::owner_of;
pub use crate::util::clock::{bounded, millis, now_ms};
pub use crate::util::digest::{of as digest, of_json_without_nulls as digest_of_json, random};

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
