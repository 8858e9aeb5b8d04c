//! A request on its way from the consent page to the token endpoint.
//!
//! One record serves first the page's form and then the code, so one consent makes at most one
//! grant. Each user has 256 slots for these. When they are full, an old ticket is overwritten.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::records::{ATTEMPTS, contended};
use super::{ClientLabel, RecordStore, Versioned};
use crate::scopes::GrantedScopes;
use crate::user::Identity;
use crate::{Unavailable, clock, secret};

const CONSENT_TIME: Duration = Duration::from_secs(15 * 60);
const CODE_TIME: Duration = Duration::from_secs(2 * 60);
/// How many slots a new ticket tries, before it takes the oldest of them.
const SLOTS_TRIED: usize = 8;

/// Where the authorization response goes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RedirectTarget {
    pub(crate) uri: String,
    pub(crate) state: Option<String>,
}

/// All that the user is asked to approve.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub(crate) person: Identity,
    pub(crate) client: ClientLabel,
    pub(crate) reply_to: RedirectTarget,
    pub(crate) challenge: String,
    pub(crate) access: GrantedScopes,
}

#[derive(Serialize, Deserialize)]
struct ConsentTicket {
    form_digest: String,
    /// Set by the approval.
    code_digest: Option<String>,
    made_at: u64,
    approval: Approval,
}

/// A ticket that was found by its secret.
pub(crate) struct FoundTicket {
    place: String,
    stored: Versioned<ConsentTicket>,
}

impl FoundTicket {
    pub(crate) fn approval(&self) -> &Approval {
        &self.stored.value.approval
    }
}

pub(crate) struct TicketStore(pub(crate) RecordStore);

fn key(place: &str) -> String {
    format!("ticket:{place}")
}

impl TicketStore {
    /// Gives the secret for the consent form: `USER.SLOT.RANDOM`.
    pub(crate) async fn open(&self, approval: Approval) -> Result<String, Unavailable> {
        let (user, random) = (approval.person.id(), secret::random());
        let mut ticket = ConsentTicket {
            form_digest: String::new(),
            code_digest: None,
            made_at: clock::now(),
            approval,
        };
        for _ in 0..ATTEMPTS {
            let (place, expected) = self.choose_slot(&user).await?;
            let form = format!("{place}.{random}");
            ticket.form_digest = secret::digest(&form);
            let key = key(&place);
            if self.0.put(&key, expected, &ticket, CONSENT_TIME).await? {
                return Ok(form);
            }
        }
        Err(contended())
    }

    async fn choose_slot(&self, user: &str) -> Result<(String, Option<i64>), Unavailable> {
        let mut oldest = (u64::MAX, String::new(), None);
        for slot in secret::random_bytes::<SLOTS_TRIED>() {
            let place = format!("{user}.{slot}");
            match self.0.get::<ConsentTicket>(&key(&place)).await? {
                None => return Ok((place, None)),
                Some(taken) => {
                    oldest = oldest.min((taken.value.made_at, place, Some(taken.version)));
                }
            }
        }
        Ok((oldest.1, oldest.2))
    }

    pub(crate) async fn by_form(&self, form: &str) -> Result<Option<FoundTicket>, Unavailable> {
        self.find(form, |ticket| Some(&ticket.form_digest)).await
    }

    pub(crate) async fn by_code(&self, code: &str) -> Result<Option<FoundTicket>, Unavailable> {
        self.find(code, |ticket| ticket.code_digest.as_ref()).await
    }

    async fn find(
        &self,
        text: &str,
        digest: fn(&ConsentTicket) -> Option<&String>,
    ) -> Result<Option<FoundTicket>, Unavailable> {
        let place = text.rsplit_once('.').map_or("", |(place, _)| place);
        let is_place = |(user, slot): (&str, &str)| {
            secret::is_short_digest(user) && slot.len() <= 3 && slot.parse::<u8>().is_ok()
        };
        if !place.split_once('.').is_some_and(is_place) {
            return Ok(None);
        }
        let is_match = |stored: &Versioned<ConsentTicket>| {
            digest(&stored.value).is_some_and(|digest| secret::same(digest, &secret::digest(text)))
        };
        let stored = self.0.get(&key(place)).await?.filter(is_match);
        let place = place.to_owned();
        Ok(stored.map(|stored| FoundTicket { place, stored }))
    }

    /// Gives the code, unless the ticket has just gone. A double click gets the same code twice.
    pub(crate) async fn approve(
        &self,
        form: &str,
        found: FoundTicket,
        access: GrantedScopes,
    ) -> Result<Option<String>, Unavailable> {
        let code = format!("{}.{}", found.place, secret::derive(form, "code"));
        let Versioned { mut value, version } = found.stored;
        if value.code_digest.is_none() {
            value.code_digest = Some(secret::digest(&code));
            value.approval.access = access;
            value.made_at = clock::now();
            let key = key(&found.place);
            if !self.0.put(&key, Some(version), &value, CODE_TIME).await? {
                return Ok(self.by_code(&code).await?.map(|_| code));
            }
        }
        Ok(Some(code))
    }

    /// Ends the user's open pages and unused codes, for the clients that `is_chosen` picks.
    pub(crate) async fn close_all(
        &self,
        person: &Identity,
        is_chosen: impl Fn(&ClientLabel) -> bool,
    ) -> Result<(), Unavailable> {
        let prefix = key(&format!("{}.", person.id()));
        if self.0.count(&prefix).await? == 0 {
            return Ok(());
        }
        for slot in 0..=u8::MAX {
            let is_chosen = |ticket: &ConsentTicket| is_chosen(&ticket.approval.client);
            self.0
                .delete_if(&format!("{prefix}{slot}"), is_chosen)
                .await?;
        }
        Ok(())
    }

    /// Says whether this call was the one that ended the ticket.
    pub(crate) async fn close(&self, found: &FoundTicket) -> Result<bool, Unavailable> {
        let key = key(&found.place);
        self.0.delete(&key, found.stored.version).await
    }
}
