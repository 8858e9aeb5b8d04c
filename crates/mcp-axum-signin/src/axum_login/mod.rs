//! Sign-in and route tools for an app that logs people in with the crate axum-login.
//!
//! | Your app has | Feature | `AxumLogin` is in |
//! |---|---|---|
//! | axum-login 0.19 | `axum-login` | This module |
//! | axum-login 0.18 | `axum-login-0-18` | The module `v0_18` |
#![allow(
    clippy::duplicate_mod,
    reason = "`shared.rs` is compiled once for each version of axum-login"
)]

#[cfg(feature = "axum-login-0-18")]
pub mod v0_18;
#[cfg(feature = "axum-login")]
mod v0_19;

#[cfg(feature = "axum-login")]
pub use v0_19::AxumLogin;
