//! Who may see and use what, and what callers are told when they may not.

mod challenges;
mod downstream;
mod dpop;
mod expiry;
mod forwarded;
mod hidden;
mod metadata;
mod no_principal;
mod objects;
mod public;
mod read_only;
mod scopes;
mod secrecy;
mod support;
mod tokens;
mod unscoped;
