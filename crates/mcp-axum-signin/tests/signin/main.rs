//! The authorization server through its public API, as a browser and a client see it.

mod assertions;
mod authorization;
mod codes;
mod connected;
mod consent;
mod documents;
mod interruptions;
mod refresh;
mod registration;
mod settings;
mod storage;
mod streams;
mod support;
mod tokens;
mod upstream;
