//! The authorization server through its public API, as a browser and a client see it.

mod answers;
mod apps_page;
mod assertions;
mod authorization;
mod codes;
mod companies;
mod connected;
mod consent;
mod documents;
mod dpop;
mod interruptions;
mod machines;
mod own_pages;
mod providers;
mod rate_limits;
mod read_only;
mod refresh;
mod registration;
mod settings;
mod single_page;
mod storage;
mod streams;
mod support;
mod tokens;
mod upstream;
