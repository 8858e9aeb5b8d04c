//! Each user has 256 slots for a kind of record, and so a bounded share of the store. A record's id
//! is `USER.SLOT`, and a secret that leads to it is `USER.SLOT.RANDOM`.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{RecordStore, Records};
use crate::user::Identity;
use crate::{Unavailable, secret};

/// How many slots a new record tries, before it replaces another.
pub(super) const SLOTS_TRIED: usize = 8;

pub(super) fn record_id(person: &Identity, slot: u8) -> String {
    format!("{}.{slot}", person.id())
}

/// The id that a secret names, if it has the form of one.
pub(super) fn record_id_in(text: &str) -> Option<&str> {
    let (id, _) = text.rsplit_once('.')?;
    let (user, slot) = id.split_once('.')?;
    let is_slot = slot.len() <= 3 && slot.parse::<u8>().is_ok();
    (secret::is_short_digest(user) && is_slot).then_some(id)
}

/// One user's records of a kind, by their slots.
pub(super) fn of<T>(records: &RecordStore, kind: &str, person: &Identity) -> Records<T> {
    records.table(&format!("{kind}{}.", person.id()))
}

impl<T: Serialize + DeserializeOwned> Records<T> {
    pub(super) async fn taken_slots(&self) -> Result<Vec<String>, Unavailable> {
        self.ids(usize::from(u8::MAX) + 1).await
    }

    pub(super) async fn clear_slots(
        &self,
        is_chosen: impl Fn(&T) -> bool,
    ) -> Result<(), Unavailable> {
        for slot in self.taken_slots().await? {
            self.remove_if(&slot, &is_chosen).await?;
        }
        Ok(())
    }
}
