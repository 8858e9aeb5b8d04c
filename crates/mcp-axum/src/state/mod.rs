//! The library's records, as plain operations on a store.

mod handle;
mod key;

pub use handle::Handle;
pub(crate) use handle::{Binding, refused};
pub use key::IdempotencyKey;
pub(crate) use key::{Key, LONGEST_KEY, Standing, in_progress};
