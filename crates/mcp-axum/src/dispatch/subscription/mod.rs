//! `subscriptions/listen`.

mod listen;
mod source;

pub(super) use listen::listen;
