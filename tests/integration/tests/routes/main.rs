//! The app's own routes as tools, and its own login.

mod arguments;
mod context;
mod guards;
mod login;
mod replies;
mod support;
mod transactions;
