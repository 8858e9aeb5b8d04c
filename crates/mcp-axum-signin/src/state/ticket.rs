//! An authorization request on its way from the consent page to the token endpoint.
//!
//! One record serves each page that shows the request, then its code, and then remembers the answer.
//! So a request has one answer, and at most one grant.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ClientLabel;
use crate::scopes::GrantedScopes;
use crate::user::Identity;
use crate::{clock, secret};

/// How many tabs and reloads of one request can be answered.
const MAX_FORMS: usize = 16;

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
    /// The request, for the links that start it again.
    #[serde(default)]
    pub(crate) query: String,
    /// The request's `dpop_jkt`: only a proof by that key redeems the code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) dpop_key: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    Open,
    Allowed,
    Redeemed,
    Declined,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ticket {
    /// Of the form that answered, or else of the newest.
    form_digest: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_forms: Vec<String>,
    /// Set from the approval until the redemption.
    code_digest: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last_stage: Option<Stage>,
    /// When it was last shown, or answered.
    pub(super) made_at: u64,
    pub(crate) approval: Approval,
}

impl Ticket {
    pub(super) fn new(approval: Approval, form: &str) -> Self {
        Self {
            form_digest: secret::digest(form),
            other_forms: Vec::new(),
            code_digest: None,
            last_stage: None,
            made_at: clock::now(),
            approval,
        }
    }

    pub(crate) fn stage(&self) -> Stage {
        match (self.last_stage, &self.code_digest) {
            (Some(stage), _) => stage,
            (None, Some(_)) => Stage::Allowed,
            (None, None) => Stage::Open,
        }
    }

    pub(super) fn lifetime(&self) -> Duration {
        Duration::from_mins(match self.stage() {
            Stage::Open => 15,
            Stage::Allowed => 2,
            Stage::Redeemed | Stage::Declined => 60,
        })
    }

    pub(super) fn has_form(&self, form: &str) -> bool {
        let digest = secret::digest(form);
        let mut all = self.other_forms.iter().chain([&self.form_digest]);
        all.any(|known| secret::same(known, &digest))
    }

    pub(super) fn has_code(&self, code: &str) -> bool {
        (self.code_digest.as_ref())
            .is_some_and(|digest| secret::same(digest, &secret::digest(code)))
    }

    /// Whether this form answered it, less than `time` ago.
    pub(crate) fn was_just_answered_by(&self, form: &str, time: Duration) -> bool {
        secret::same(&self.form_digest, &secret::digest(form))
            && clock::now() < clock::after(self.made_at, time)
    }

    pub(super) fn use_form(&mut self, form: &str) {
        let before = std::mem::replace(&mut self.form_digest, secret::digest(form));
        self.other_forms.insert(0, before);
        self.other_forms.retain(|other| *other != self.form_digest);
        self.other_forms.truncate(MAX_FORMS - 1);
        self.made_at = clock::now();
    }

    /// The code that this form gives. It follows from the form, so a double click can send it again.
    pub(crate) fn code_of(form: &str) -> String {
        let (id, _) = form.rsplit_once('.').unwrap_or_default();
        format!("{id}.{}", secret::derive(form, "code"))
    }

    pub(super) fn allow(&mut self, form: &str, access: GrantedScopes) {
        self.code_digest = Some(secret::digest(&Self::code_of(form)));
        self.approval.access = access;
    }

    pub(super) fn end(&mut self, stage: Stage) {
        self.code_digest = None;
        self.last_stage = Some(stage);
    }
}
