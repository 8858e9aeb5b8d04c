//! `subscriptions/listen`, and the methods of extensions that work like it.

mod feed;
mod filter;
mod listen;
mod source;

pub(super) use feed::feed;
pub use feed::{FeedSlot, Notification};
pub use filter::Granted;
pub(crate) use filter::{check_size, cost};
pub(super) use listen::listen;
