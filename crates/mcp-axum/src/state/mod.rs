//! The library's records, as plain operations on a store.

pub(crate) mod approval;
mod arguments;
mod handle;
mod key;

pub(crate) use arguments::arguments_to_keep;
pub use handle::Handle;
pub(crate) use handle::{Binding, StoredHandle, refused};
pub use key::IdempotencyKey;
pub(crate) use key::{Key, KeyState, LONGEST_KEY, in_progress};
