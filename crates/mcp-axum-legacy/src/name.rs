//! The names in keys and ids, as hex digits.

use data_encoding::HEXLOWER;
use mcp_axum::Principal;
use mcp_axum::store::record;

/// A name that nobody can guess, from `N` random bytes.
pub(crate) fn random<const N: usize>() -> String {
    HEXLOWER.encode(&record::random::<N>())
}

/// The owner of a principal's sessions. Anonymous callers share one.
pub(crate) fn owner(who: Option<&Principal>) -> String {
    HEXLOWER.encode(record::owner_of(who))
}

/// The bytes of a name, if it has exactly `N`.
pub(crate) fn parse<const N: usize>(name: &str) -> Option<[u8; N]> {
    HEXLOWER.decode(name.as_bytes()).ok()?.try_into().ok()
}
