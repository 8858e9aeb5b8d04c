//! Previews, confirmations, approvals and plans, and what an operator sees and does.

mod activity;
mod activity_pages;
mod approvals;
mod confirmations;
mod plans;
mod previews;
mod steps;
mod support;
mod switches;
mod tenant_limits;
