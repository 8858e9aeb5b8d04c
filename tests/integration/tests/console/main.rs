//! The console, through its router. `tests/system/test_console.py` has it in a browser.

mod access;
mod changes;
mod reading;
mod support;
mod tenants;
