//! Logging in at another provider, at which the app has one fixed client.

mod account;
mod endpoints;
mod provider;
mod reply;
mod settings;
mod visit;

pub use account::Account;
pub(crate) use provider::Provider;
pub use settings::Upstream;
pub(crate) use visit::Visit;
