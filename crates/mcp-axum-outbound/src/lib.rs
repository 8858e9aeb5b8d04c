//! The HTTP client with which the `mcp-axum` crates call a URL that a stranger supplied.
//!
//! It checks each address as it connects, follows no redirect, uses no proxy, and bounds time and
//! size. Its items are hidden, and change in any release.

mod client;
mod error;
mod reach;
mod resolver;
#[cfg(test)]
mod tests;

#[doc(hidden)]
pub use client::Client;
#[doc(hidden)]
pub use error::Error;
#[doc(hidden)]
pub use reach::{Reach, is_loopback};
