//! The settings and stores that every route uses.

use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use mcp_axum::auth::Dpop;
use mcp_axum_pages::ApprovalPage;

use crate::SignInVerifier;
use crate::clients::Clients;
use crate::pages::Pages;
use crate::rate_limit::RateLimits;
use crate::routes::FirstTokens;
use crate::scopes::Scopes;
use crate::site::PublicSite;
use crate::state::{GrantStore, RecordStore, TicketStore, VisitStore};
use crate::tokens::SigningKeys;
use crate::upstream::{Companies, Providers};
use crate::user::{OnRefresh, UserFn};

pub(crate) enum LoginMethod {
    Own {
        user: UserFn<Parts>,
        page: String,
        return_parameter: String,
    },
    /// Only at the providers, if there are any.
    Upstream,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Lifetimes {
    pub(crate) token: Duration,
    pub(crate) grant: Duration,
    pub(crate) idle: Duration,
    pub(crate) grace: Duration,
    pub(crate) key: Duration,
}

pub(crate) struct AuthServer {
    pub(crate) site: PublicSite,
    pub(crate) scopes: Scopes,
    pub(crate) times: Lifetimes,
    pub(crate) login: LoginMethod,
    pub(crate) on_refresh: OnRefresh,
    pub(crate) pages: Pages,
    pub(crate) approvals: ApprovalPage,
    pub(crate) rate_limits: RateLimits,
    pub(crate) clients: Arc<Clients>,
    pub(crate) providers: Providers,
    pub(crate) companies: Option<Arc<Companies>>,
    pub(crate) dpop: Option<Dpop>,
    pub(crate) first_tokens: FirstTokens,
    pub(crate) records: RecordStore,
    pub(crate) tickets: TicketStore,
    pub(crate) visits: VisitStore,
    pub(crate) grants: GrantStore,
    pub(crate) keys: Arc<SigningKeys>,
    pub(crate) verifier: SignInVerifier,
}

impl AuthServer {
    /// Whether anyone can log in with a browser.
    pub(crate) fn serves_people(&self) -> bool {
        matches!(self.login, LoginMethod::Own { .. }) || !self.providers.is_empty()
    }
}
