//! The providers at which a person can log in, and the one that they chose.

use std::sync::Arc;
use std::time::Duration;

use mcp_axum_oauth::parts::IssuerClient;
use moka::future::Cache;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::provider::{Provider, TIMEOUT};
use super::{Account, Companies, Company, CompanyQuery, PendingLogin, Upstream};
use crate::SetupError;
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::site::PublicSite;
use crate::user::{UserFn, UserResult};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
const KEPT: u64 = 10_000;
/// How long a company's metadata is kept.
const METADATA_TIME: Duration = Duration::from_mins(5);

pub(crate) struct Providers {
    fixed: Vec<(Arc<Provider>, UserFn<Account>)>,
    /// Only if people sign in at their company's provider.
    companies: Option<Arc<Companies>>,
    company_providers: Cache<Company, Arc<Provider>>,
}

/// Where a person wants to log in.
#[derive(Debug, Clone)]
pub(crate) enum Choice {
    /// By its id, which one provider can lack.
    Fixed(String),
    /// By what they typed.
    Company(String),
}

impl Choice {
    /// People type their address, with capitals and spaces, and only its domain names a company.
    pub(crate) fn company(typed: &str) -> Self {
        let name = typed.rsplit('@').next().unwrap_or_default();
        Self::Company(name.trim().to_lowercase())
    }
}

/// A provider, and the app's function for its accounts.
pub(crate) struct Chosen<'a> {
    pub(crate) provider: Arc<Provider>,
    users: Users<'a>,
}

enum Users<'a> {
    Fixed(&'a UserFn<Account>),
    Company(&'a Companies, String),
}

impl Providers {
    pub(crate) async fn connect(
        all: Vec<(Upstream, UserFn<Account>)>,
        companies: Option<Arc<Companies>>,
        site: &PublicSite,
    ) -> Result<Self, SetupError> {
        for (position, (Upstream { id, .. }, _)) in all.iter().enumerate() {
            SetupError::unless(
                all[..position].iter().all(|(earlier, _)| earlier.id != *id),
                "upstream",
                "it is given twice; give each provider an `Upstream::id` of its own",
            )?;
            let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
            SetupError::unless(is_plain, "Upstream::id", "use only letters, digits and `-`")?;
        }
        let (http, mut fixed) = (IssuerClient::new(TIMEOUT), Vec::new());
        for (settings, user) in all {
            let endpoint = format!("callback/{}", settings.id);
            let provider =
                Provider::connect(settings, http.clone(), site, endpoint.trim_end_matches('/'));
            fixed.push((Arc::new(provider.await?), user));
        }
        let company_providers = Cache::builder()
            .max_capacity(KEPT)
            .time_to_live(METADATA_TIME)
            .build();
        Ok(Self {
            fixed,
            companies,
            company_providers,
        })
    }

    /// The id and name of each fixed provider.
    pub(crate) fn fixed(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fixed
            .iter()
            .map(|(it, _)| (&*it.settings.id, &*it.name))
    }

    pub(crate) fn has_companies(&self) -> bool {
        self.companies.is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fixed.is_empty() && !self.has_companies()
    }

    /// The one provider, if there is nothing to choose.
    pub(crate) fn only(&self) -> Option<Choice> {
        match (&*self.fixed, &self.companies) {
            ([(only, _)], None) => Some(Choice::Fixed(only.settings.id.clone())),
            _ => None,
        }
    }

    pub(crate) async fn find(
        &self,
        choice: &Choice,
        site: &PublicSite,
    ) -> Result<Option<Chosen<'_>>, OAuthError> {
        let (name, companies) = match (choice, &self.companies) {
            (Choice::Company(name), Some(companies)) => (name, companies),
            (Choice::Company(_), None) => return Ok(None),
            (Choice::Fixed(id), _) => {
                let found = self.fixed.iter().find(|(it, _)| it.settings.id == *id);
                return Ok(found.map(|(provider, user)| Chosen {
                    provider: provider.clone(),
                    users: Users::Fixed(user),
                }));
            }
        };
        let company = companies.find(CompanyQuery::Name(name.clone())).await?;
        let Some(company) = company.filter(|it| !it.provider.client_id.is_empty()) else {
            return Ok(None);
        };
        // With one redirect URI for all, a customer's provider could send people on to another
        // company's, and then be given their codes (RFC 9700, section 4.4.2.2).
        let endpoint = format!(
            "callback/company/{}",
            utf8_percent_encode(&company.tenant, ESCAPED)
        );
        let connect = async {
            let settings = company.provider.clone();
            Provider::connect(settings, companies.http(&company), site, &endpoint)
                .await
                .map(Arc::new)
        };
        let provider = self
            .company_providers
            .try_get_with_by_ref(&company, connect)
            .await
            .map_err(|cause| {
                mcp_axum::host::warn_repeated(
                    "could not reach a company's provider",
                    &(&company.tenant, cause.to_string()),
                );
                OAuthError::temporary(
                    "Your company's login cannot be reached. Try again in a moment.",
                )
            })?;
        Ok(Some(Chosen {
            provider,
            users: Users::Company(companies, company.tenant),
        }))
    }
}

impl Chosen<'_> {
    /// Takes the authorization response that came to `path`, and asks the app who logged in.
    pub(crate) async fn finish(
        self,
        path: &str,
        pending: &PendingLogin,
        reply: &OAuthParams,
    ) -> Result<UserResult, OAuthError> {
        let account = self.provider.finish(path, pending, reply).await?;
        Ok(match self.users {
            Users::Fixed(user) => user(account).await,
            Users::Company(companies, tenant) => {
                companies
                    .user_of(Account {
                        tenant: Some(tenant),
                        ..account
                    })
                    .await
            }
        })
    }
}
