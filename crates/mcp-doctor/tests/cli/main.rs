//! Runs the command against mock servers on loopback.

mod access;
mod changes;
mod commands;
mod issuer;
mod mock;
mod older;
mod output;
mod run;
mod streams;
mod tools;
