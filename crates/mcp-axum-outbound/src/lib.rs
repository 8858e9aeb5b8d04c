//! The HTTP client of the `mcp-axum` crates.
//!
//! It follows no redirect, and bounds time and size. For a URL that a stranger supplied, it also
//! checks each address as it connects, and uses no proxy.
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
