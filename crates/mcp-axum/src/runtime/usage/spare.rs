//! Records that a caller can do without. They never take the last of its share.

use std::sync::Arc;

use http::StatusCode;

use super::{Account, Usage};
use crate::error::Error;
use crate::store::Write;

impl Usage {
    /// Makes the writes in order, if that leaves an eighth of the share, and says whether it did.
    pub(crate) async fn write_if_room(
        self: &Arc<Self>,
        account: Account,
        writes: Vec<Write>,
    ) -> Result<bool, Error> {
        let (account, most_bytes) = match Some(account) == self.exempt {
            true if self.ceiling < i64::MAX => (Account::SPARE_OF_ALL, self.ceiling),
            true => (Account::SPARE_OF_ALL, self.most_bytes),
            false => (account, self.most_bytes - self.most_bytes / 8),
        };
        // This loads the account. Whether it is full is decided below.
        match self.admit(account).await {
            Err(error) if error.status() != StatusCode::TOO_MANY_REQUESTS => return Err(error),
            _ => {}
        }
        let charges: Vec<_> = writes.iter().map(|write| self.charge_for(write)).collect();
        let wanted: i64 = charges.iter().map(|it| it.bytes).sum();
        if let Some((tenant, most)) = self.tenant_share(account)
            && self.touch(tenant, |counts| counts.total(self.now()).0) + wanted > most - most / 8
        {
            return Ok(false);
        }
        let has_room = !self.is_limited(account)
            || self.touch(account, |counts| {
                let (bytes, records) = counts.total(self.now());
                let has_room = bytes + wanted <= most_bytes
                    && records + charges.len() as i64 <= self.most_records - self.most_records / 8;
                // Counted first, so that calls which come together see each other.
                charges
                    .iter()
                    .filter(|_| has_room)
                    .for_each(|charge| counts.unmerged.add(*charge));
                has_room
            });
        if !has_room {
            return Ok(false);
        }
        charges
            .iter()
            .for_each(|charge| self.add_for_tenant(account, *charge));
        for (done, write) in writes.into_iter().enumerate() {
            match self.store.write(&write).await {
                Ok(true) => {}
                Ok(false) => self.add(account, -charges[done]),
                Err(error) => {
                    charges[done..]
                        .iter()
                        .for_each(|charge| self.add(account, -*charge));
                    return Err(error.into());
                }
            }
        }
        Ok(true)
    }
}
