//! Logging in at another provider, at which the app has one fixed client.

mod account;
mod endpoints;
mod pending_login;
mod provider;
mod settings;

pub use account::Account;
pub(crate) use pending_login::PendingLogin;
pub(crate) use provider::Provider;
pub use settings::Upstream;
