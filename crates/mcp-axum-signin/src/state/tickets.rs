//! A request on its way from the consent page to the token endpoint.
//!
//! One record serves first the page's form and then the code, so one consent makes at most one
//! grant. Each user has 256 slots for these. When they are full, an old ticket is overwritten.

use std::time::Duration;

use mcp_axum::store::Change;
use serde::{Deserialize, Serialize};

use super::{ClientLabel, RecordStore, Records};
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
    ticket: ConsentTicket,
}

impl FoundTicket {
    pub(crate) fn approval(&self) -> &Approval {
        &self.ticket.approval
    }
}

pub(crate) struct TicketStore(pub(crate) RecordStore);

impl TicketStore {
    fn all(&self) -> Records<ConsentTicket> {
        self.0.table("ticket:")
    }

    /// Gives the secret for the consent form: `USER.SLOT.RANDOM`.
    pub(crate) async fn open(&self, approval: Approval) -> Result<String, Unavailable> {
        let (user, random) = (approval.person.id(), secret::random());
        let mut oldest = (u64::MAX, String::new());
        let ticket = |place: &str| ConsentTicket {
            form_digest: secret::digest(&format!("{place}.{random}")),
            code_digest: None,
            made_at: clock::now(),
            approval: approval.clone(),
        };
        for slot in secret::random_bytes::<SLOTS_TRIED>() {
            let place = format!("{user}.{slot}");
            let take = |found: Option<ConsentTicket>| match found {
                Some(taken) => (Change::Keep, Some(taken.made_at)),
                None => (Change::Put(ticket(&place), CONSENT_TIME), None),
            };
            match self.all().update(&place, take).await? {
                Some(made_at) => oldest = oldest.min((made_at, place)),
                None => return Ok(format!("{place}.{random}")),
            }
        }
        let (_, place) = oldest;
        let replace = |_| (Change::Put(ticket(&place), CONSENT_TIME), ());
        self.all().update(&place, replace).await?;
        Ok(format!("{place}.{random}"))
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
        let is_match = |ticket: &ConsentTicket| {
            digest(ticket).is_some_and(|digest| secret::same(digest, &secret::digest(text)))
        };
        let ticket = self.all().get(place).await?.filter(is_match);
        let place = place.to_owned();
        Ok(ticket.map(|ticket| FoundTicket { place, ticket }))
    }

    /// Gives the code, unless the ticket has just gone. A double click gets the same code twice.
    pub(crate) async fn approve(
        &self,
        form: &str,
        found: FoundTicket,
        access: GrantedScopes,
    ) -> Result<Option<String>, Unavailable> {
        let code = format!("{}.{}", found.place, secret::derive(form, "code"));
        let approve = |now: Option<ConsentTicket>| match now
            .filter(|now| now.form_digest == found.ticket.form_digest)
        {
            Some(mut ticket) if ticket.code_digest.is_none() => {
                ticket.code_digest = Some(secret::digest(&code));
                ticket.approval.access = access.clone();
                ticket.made_at = clock::now();
                (Change::Put(ticket, CODE_TIME), true)
            }
            other => (Change::Keep, other.is_some()),
        };
        Ok(self
            .all()
            .update(&found.place, approve)
            .await?
            .then_some(code))
    }

    /// Ends those of the user's open pages and unused codes that `is_chosen` picks.
    pub(crate) async fn close_all(
        &self,
        person: &Identity,
        is_chosen: impl Fn(&Approval) -> bool,
    ) -> Result<(), Unavailable> {
        let own = self
            .0
            .table::<ConsentTicket>(&format!("ticket:{}.", person.id()));
        for slot in own.ids(256).await? {
            own.remove_if(&slot, |ticket| is_chosen(&ticket.approval))
                .await?;
        }
        Ok(())
    }

    /// Says whether this call was the one that ended the ticket.
    pub(crate) async fn close(&self, found: &FoundTicket) -> Result<bool, Unavailable> {
        let is_same = |now: &ConsentTicket| now.form_digest == found.ticket.form_digest;
        self.all().remove_if(&found.place, is_same).await
    }
}
