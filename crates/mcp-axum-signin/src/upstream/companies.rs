//! The providers that the app looks up. Each has its own keys and queue, so a slow one delays only
//! its own people.

use std::time::Duration;

use mcp_axum_oauth::OAuth;
use mcp_axum_oauth::parts::IssuerClient;
use moka::sync::Cache;

use super::{Account, Company, CompanyQuery};
use crate::Unavailable;
use crate::clients::{Lookup, is_plain_name};
use crate::user::{UserFn, UserResult};

const TIMEOUT: Duration = Duration::from_secs(5);
const KEPT: u64 = 10_000;
const IDLE_TIME: Duration = Duration::from_secs(3600);
/// After this, a provider's metadata is read again.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Companies {
    find: Lookup<CompanyQuery, Company>,
    user: UserFn<Account>,
    guarded: IssuerClient,
    unguarded: IssuerClient,
    /// By issuer, and whether that may be private.
    pub(super) verifiers: Cache<(String, bool), OAuth>,
}

impl Companies {
    pub(crate) fn new(find: Lookup<CompanyQuery, Company>, user: UserFn<Account>) -> Self {
        Self {
            find,
            user,
            guarded: IssuerClient::guarded(TIMEOUT),
            unguarded: IssuerClient::new(TIMEOUT),
            verifiers: Cache::builder()
                .max_capacity(KEPT)
                .time_to_idle(IDLE_TIME)
                .time_to_live(LIFETIME)
                .build(),
        }
    }

    /// The app is asked each time, so a company that it removes is refused at once.
    pub(super) async fn find(&self, query: CompanyQuery) -> Result<Option<Company>, Unavailable> {
        let (CompanyQuery::Issuer(text) | CompanyQuery::Name(text)) = &query;
        if !is_plain_name(text) {
            return Ok(None);
        }
        match (self.find)(query).await? {
            Some(company) if company.tenant.is_empty() => Err(Unavailable::new(
                "`companies` gave a `Company` whose tenant is empty",
            )),
            found => Ok(found),
        }
    }

    pub(super) fn http(&self, company: &Company) -> IssuerClient {
        match company.is_private {
            true => self.unguarded.clone(),
            false => self.guarded.clone(),
        }
    }

    /// Who the account is in the app. Whatever the app says, that is in the provider's own tenant.
    pub(crate) async fn user_of(&self, account: Account) -> UserResult {
        let tenant = account.tenant.clone();
        match (self.user)(account).await {
            UserResult::User(user) if user.tenant().is_some() && user.person.tenant != tenant => {
                mcp_axum::host::warn_repeated(
                    "refused a company's account, for which the app gave a user of another tenant",
                    &(&tenant, user.tenant()),
                );
                UserResult::Nobody
            }
            UserResult::User(user) => {
                UserResult::User(user.with_tenant(tenant.unwrap_or_default()))
            }
            other => other,
        }
    }
}
