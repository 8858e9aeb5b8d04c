//! A login for one page, where the app has no cookie: in a single-page app, or with a provider.
//!
//! A visit's secret is in the page's URL. The browser that comes back from the provider gets a cookie,
//! or in a single-page app the first to bring the secret, and from then on both are needed. So the URL is
//! of no use to others, and the cookie does not outlast a change of user in the app: a plain link to
//! the page asks the app again.

use std::time::Duration;

use mcp_axum::store::Change;
use serde::{Deserialize, Serialize};

use super::RecordStore;
use super::slots::{self, SLOTS_TRIED};
use crate::user::Identity;
use crate::{Unavailable, User, secret};

const KIND: &str = "visit:";
pub(crate) const ARRIVAL_TIME: Duration = Duration::from_mins(1);
pub(crate) const VISIT_TIME: Duration = Duration::from_mins(15);

#[derive(Clone, Serialize, Deserialize)]
struct Visit {
    person: Identity,
    scopes: Option<Vec<String>>,
    /// Of the secret and the page together.
    digest: String,
    cookie_digest: Option<String>,
}

/// What a browser that brings a visit's secret is.
pub(crate) enum Arrival {
    /// The first, which is to get this cookie.
    First(String),
    Known(User),
    Other,
}

pub(crate) struct VisitStore(pub(crate) RecordStore);

impl VisitStore {
    /// Gives the secret that opens `page`, and no other, as this user. With no `cookie`, the visit
    /// goes to the first browser that arrives.
    pub(crate) async fn open(
        &self,
        user: User,
        page: &str,
        cookie: Option<&str>,
    ) -> Result<String, Unavailable> {
        let lifetime = cookie.map_or(ARRIVAL_TIME, |_| VISIT_TIME);
        let (visits, mut text) = (self.0.table(KIND), String::new());
        for (tried, slot) in (1..).zip(secret::random_bytes::<SLOTS_TRIED>()) {
            let id = slots::record_id(&user.person, slot);
            text = format!("{id}.{}", secret::random());
            let visit = Visit {
                person: user.person.clone(),
                scopes: user.scopes.clone(),
                digest: secret::derive(&text, page),
                cookie_digest: cookie.map(secret::digest),
            };
            let take = |found: Option<Visit>| match found {
                Some(_) if tried < SLOTS_TRIED => (Change::Keep, false),
                _ => (Change::Put(visit.clone(), lifetime), true),
            };
            if visits.update(&id, take).await? {
                break;
            }
        }
        Ok(text)
    }

    /// Gives `None` if the visit has ended, or is for another page.
    pub(crate) async fn arrive(
        &self,
        text: &str,
        page: &str,
        cookie: Option<&str>,
    ) -> Result<Option<Arrival>, Unavailable> {
        let Some(id) = slots::record_id_in(text) else {
            return Ok(None);
        };
        let digest = secret::derive(text, page);
        let arrive = |found: Option<Visit>| {
            let Some(mut visit) = found.filter(|visit| secret::same(&visit.digest, &digest)) else {
                return (Change::Keep, None);
            };
            let Some(known) = &visit.cookie_digest else {
                let cookie = secret::random();
                visit.cookie_digest = Some(secret::digest(&cookie));
                return (Change::Put(visit, VISIT_TIME), Some(Arrival::First(cookie)));
            };
            if !cookie.is_some_and(|cookie| secret::same(known, &secret::digest(cookie))) {
                return (Change::Keep, Some(Arrival::Other));
            }
            let Visit { person, scopes, .. } = visit;
            (Change::Keep, Some(Arrival::Known(User { person, scopes })))
        };
        self.0.table(KIND).update(id, arrive).await
    }

    pub(crate) async fn close_all(&self, person: &Identity) -> Result<(), Unavailable> {
        slots::of::<Visit>(&self.0, KIND, person)
            .clear_slots(|_| true)
            .await
    }
}
