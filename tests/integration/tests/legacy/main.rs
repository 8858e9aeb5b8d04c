//! Clients of the older revisions.

#[macro_use]
#[path = "../common/forward.rs"]
mod forward;

mod batches;
mod by_hand;
mod cancellation;
mod giving_way;
mod guards;
mod handshake;
mod http_sse;
mod notifications;
mod questions;
mod reshaping;
mod resumed_access;
mod resumption;
mod session_cache;
mod sessionless;
mod sessions;
mod settings;
mod shutdown;
mod signals;
mod support;
mod version_header;
