//! A unit of work that the steps of a plan share.

use super::Unit;
use crate::store::Record;
use crate::util::{digest, hex};

impl Unit {
    pub(crate) fn begin_step(&self) {
        if let Some(open) = &mut self.state.lock().open {
            open.calls_inside += 1;
        }
    }

    /// A call of its own would have been rolled back at this point.
    pub(crate) fn fail_step(&self) {
        if let Some(open) = &mut self.state.lock().open {
            open.has_failed_call = true;
        }
    }

    pub(crate) fn has_failed_step(&self) -> bool {
        (self.state.lock().open.as_ref()).is_some_and(|open| open.has_failed_call)
    }

    /// The key that a handler sees. Each step has one of its own, and a preview one that no call has.
    pub(crate) fn key_for_handler(&self) -> Option<String> {
        if self.is_preview {
            return Some(hex::encode(digest::random::<32>()));
        }
        let id = &self.key()?.id;
        Some(
            match self
                .state
                .lock()
                .open
                .as_ref()
                .map_or(0, |open| open.calls_inside)
            {
                0 => id.clone(),
                step => hex::encode(digest::of(&[id.as_bytes(), step.to_string().as_bytes()])),
            },
        )
    }

    /// What the record will be after the commit, if a write of it waits for that.
    pub(crate) fn pending(&self, key: &str) -> Option<Option<Record>> {
        let state = self.state.lock();
        let (write, ..) =
            (state.open.as_ref()?.writes.iter()).rfind(|(write, ..)| write.key == key)?;
        Some(write.new.as_ref().map(|(record, _)| record.clone()))
    }
}
