//! What the project's other crates build on: their seams, and the rules that all must apply alike.
//! It is not public API, and changes in any release.

pub use crate::auth::principal::owner_of;
use crate::error::BuildError;
pub use crate::runtime::{Lease, Permit, SignalWatch};
pub use crate::store::format::{Format, decode};

pub use crate::util::clock::{bounded, millis, now_ms};
pub use crate::util::digest::{of as digest, random};

pub fn bad_setting(name: &'static str, problem: impl Into<String>) -> BuildError {
    BuildError::setting(name, problem)
}

pub mod events {
    pub use crate::call::CommitStep;
    pub use crate::dispatch::{FeedSlot, Notification};
    pub use crate::endpoint::{EventSource, Gate, GateSpec, Host, UnitOfWork};
    pub use crate::store::journal::{Entry, Head, Journal, Page, Query};
    pub use crate::util::digest::of_json_without_nulls as digest_of_json;

    pub fn bad_event_type(name: &str, problem: &str) -> crate::error::BuildError {
        crate::error::BuildError::entry("event type", name, problem)
    }
}
