//! What outlives a request: questions, handles, idempotency, subscriptions and tasks.

#[macro_use]
#[path = "../common/forward.rs"]
mod forward;

mod background;
mod confirmation;
mod contract;
mod fair_queue;
mod hand_offs;
mod handles;
mod hang_ups;
mod idempotent_routes;
mod idempotent_tasks;
mod idempotent_tools;
mod interruptions;
mod keys_and_urls;
mod list_views;
mod operators;
mod questions;
mod recovery;
mod result_access;
mod resuming;
mod settings;
mod store_shares;
mod subscriptions;
mod support;
mod tables;
mod task_input;
mod task_layers;
mod tasks;
mod transactions;
mod waiting;
mod website;
