//! Previews, confirmations, approvals and plans.

mod approvals;
mod confirmations;
mod plans;
mod previews;
mod steps;
mod support;
