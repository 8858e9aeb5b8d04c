//! `subscriptions/listen`, and the methods of extensions that work like it.

mod extension;
mod filter;
mod listen;
mod source;

pub use extension::SubscriptionSlot;
pub(super) use extension::open_extension;
pub use filter::Granted;
pub(crate) use filter::{check_size, cost};
pub(super) use listen::listen;
