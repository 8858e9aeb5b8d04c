//! The app's own routes as tools, and its own login.

mod arguments;
mod budget;
mod budget_access;
mod budget_stored;
mod calls;
mod context;
mod credentials;
mod fixed;
mod guards;
mod login;
mod parts;
mod redirects;
mod replies;
mod shaped_arguments;
mod shaped_replies;
mod support;
mod transactions;
