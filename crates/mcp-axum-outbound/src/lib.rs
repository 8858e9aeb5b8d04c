//! The HTTP client with which the `mcp-axum` crates call a URL that a stranger supplied.
//!
//! It checks each address as it connects, follows no redirect, uses no proxy, and bounds time and
//! size.
#![warn(missing_docs)]

mod client;
mod error;
mod reach;
mod resolver;
#[cfg(test)]
mod tests;
pub use client::Client;
pub use error::Error;
pub use reach::{Reach, is_loopback};
