//! The Events extension. A test whose name starts with `must_` covers a MUST of its specification
//! that binds a server.

#[macro_use]
#[path = "../common/forward.rs"]
mod forward;

mod access;
mod audience;
mod crowds;
mod delivery;
mod emitting;
mod failing;
mod grants;
mod lifetime;
mod polling;
mod receiver;
mod restore;
mod settings;
mod streaming;
mod subscribing;
mod support;
