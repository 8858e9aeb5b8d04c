//! Other providers: those at which people log in, and those whose assertions a tenant trusts.

mod account;
mod assertion;
mod companies;
mod company;
mod endpoints;
mod pending_login;
mod provider;
mod providers;
mod settings;

pub use account::Account;
pub(crate) use companies::Companies;
pub use company::{Company, CompanyQuery};
pub(crate) use pending_login::PendingLogin;
pub(crate) use providers::{Choice, Providers};
pub use settings::Upstream;
