//! Small tools that know nothing of the protocol.

pub(crate) mod clock;
pub(crate) mod detach;
pub(crate) mod digest;
pub(crate) mod effort;
pub(crate) mod endpoints;
pub(crate) mod extensions;
pub(crate) mod hex;
pub(crate) mod json_text;
pub(crate) mod race;
pub(crate) mod repeats;
pub(crate) mod response;
pub(crate) mod selection;
pub(crate) mod swept_map;
pub(crate) mod text;

/// A map for a path on which the standard hasher would show.
pub(crate) type FastMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
