//! Each tenant's toolset, the tools that a URL picks, and search.

#[macro_use]
#[path = "../common/forward.rs"]
mod forward;

mod by_name;
mod caching;
mod costs;
mod definitions;
mod features;
mod narrowing;
mod search;
#[allow(dead_code, reason = "it is another binary's too")]
#[path = "../state/support.rs"]
mod state_support;
mod support;
