//! The app's own routes as tools, and its own login.

mod arguments;
mod context;
mod credentials;
mod fixed;
mod guards;
mod login;
mod redirects;
mod replies;
mod support;
mod transactions;
