//! The console, through its router. `tests/system/test_console.py` has it in a browser.

#[macro_use]
#[path = "../common/forward.rs"]
mod forward;

mod access;
mod changes;
mod reading;
mod support;
mod tenants;
