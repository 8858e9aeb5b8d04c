//! Clients of the older revisions.

mod batches;
mod cancellation;
mod guards;
mod handshake;
mod http_sse;
mod notifications;
mod questions;
mod reshaping;
mod resumption;
mod sessions;
mod settings;
mod shutdown;
mod signals;
mod support;
