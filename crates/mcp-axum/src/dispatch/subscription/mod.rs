//! `subscriptions/listen`.

mod filter;
mod listen;
mod source;

pub use filter::Granted;
pub(crate) use filter::{check_size, cost};
pub(super) use listen::listen;
