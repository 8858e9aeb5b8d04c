//! The verifier through its public API, against an issuer on a loopback socket.

mod cache;
mod claims;
mod dev_issuer;
mod discovery;
mod dpop;
mod exchange;
mod introspection;
mod keys;
mod providers;
mod refresh;
mod secrecy;
mod settings;
mod signatures;
mod support;
