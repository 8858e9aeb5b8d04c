//! Checks the settings, and turns them into a server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum::auth::ProtectedResource;
use mcp_axum_oauth::{Issuer, OAuth, OAuthBuilder};

use super::pages::check_page;
use super::{DAY, SignInBuilder};
use crate::clients::{Clients, Fetcher};
use crate::pages::approval_page;
use crate::server::{AuthServer, Lifetimes, LoginMethod};
use crate::site::PublicSite;
use crate::state::{GrantStore, RecordStore, TicketStore, VisitStore};
use crate::tokens::{GrantChecker, SigningKeys};

use crate::user::OnRefresh;
use crate::{SetupError, SignIn, SignInVerifier};

impl SignInBuilder {
    /// Checks the settings, reads the store once, and fetches an upstream provider's metadata.
    pub async fn build(mut self) -> Result<SignIn, SetupError> {
        if let Some(setter) = self.repeated {
            return Err(SetupError::given_twice(setter));
        }
        let site = PublicSite::new(
            &self.origin,
            self.resource.take(),
            self.name.take(),
            &self.path,
        )?;
        let metadata = ProtectedResource::new(&site.resource)
            .map_err(|problem| SetupError::new("resource", problem))?
            .authorization_server(&site.issuer)
            .scopes(&self.scopes.defaults)
            .grantable_scopes(self.scopes.names())
            .grantable_scopes(self.implications.iter().flat_map(|(_, implied)| implied));
        let metadata = self
            .dpop
            .into_iter()
            .fold(metadata, ProtectedResource::dpop);
        let rules = self.token_rules(&site)?;
        // A client that registers itself can only be connected by a person.
        self.registers &= self.has_login();
        let clients = Arc::new(self.clients()?);
        let times = check_times(self.times)?;
        let store = self.store.take().ok_or_else(|| {
            SetupError::new(
                "store",
                "give one; with a `MemoryStore`, a restart signs everyone out",
            )
        })?;
        if clients.has_machines() && !self.has_login() && self.companies.is_none() {
            self.on_refresh
                .get_or_insert(super::ask(async |_| None::<String>));
        }
        let on_refresh = self.on_refresh.take().ok_or_else(|| {
            SetupError::new(
                "on_refresh",
                "it is required, or a deleted user's clients would keep working; add \
                 `.on_refresh(async |user| is_active(user.subject()).await.then_some(user))`, \
                 and use subjects that are never given to another user",
            )
        })?;
        let on_refresh = OnRefresh(Arc::new(on_refresh));
        let (pages, rate_limits) = (self.take_pages(&site)?, self.rates.build()?);
        let login = self.login(clients.has_machines())?;
        let providers = self.providers(&site).await?;

        let records = RecordStore::new(store, &site);
        let keys = Arc::new(SigningKeys::new(&records, times.key, times.token));
        keys.published()
            .await
            .map_err(|problem| SetupError::new("store", problem))?;
        let grants = GrantStore::new(&records, times.idle);
        let verifier = SignInVerifier::new(
            site.issuer.clone(),
            rules,
            metadata,
            keys.clone(),
            GrantChecker {
                grants: grants.clone(),
                on_refresh: on_refresh.clone(),
                clients: clients.clone(),
                token_lifetime: times.token,
            },
        );
        Ok(SignIn(Arc::new(AuthServer {
            approvals: approval_page(&site, &pages.layout, &grants)?,
            site,
            scopes: self.scopes,
            times,
            login,
            on_refresh,
            pages,
            rate_limits,
            clients,
            providers,
            companies: self.companies,
            dpop: self.dpop,
            first_tokens: Default::default(),
            tickets: TicketStore(records.clone()),
            visits: VisitStore(records.clone()),
            records,
            grants,
            keys,
            verifier,
        })))
    }

    fn token_rules(&self, site: &PublicSite) -> Result<OAuthBuilder, SetupError> {
        self.scopes.check()?;
        let mut rules = OAuth::builder(&site.resource)
            .cache_size(0)
            .scopes(self.scopes.names());
        for (scope, implied) in &self.implications {
            SetupError::unless(
                self.scopes.names().any(|name| name == scope),
                "implies",
                format_args!("declare {scope} with `scope` or `step_up_scope`"),
            )?;
            rules = rules.implies(scope, implied);
        }
        // This checks the scopes' names, and fetches nothing.
        let trial = rules.clone().issuer(Issuer::new(&site.issuer)).build_lazy();
        trial.map_err(|problem| SetupError::new("scope", problem))?;
        Ok(rules)
    }

    fn clients(&mut self) -> Result<Clients, SetupError> {
        let mut fixed = HashMap::new();
        for profile in self.fixed_clients()? {
            if let Some(earlier) = fixed.insert(profile.label.id.clone(), profile) {
                let problem = format!("{:?} is given twice", earlier.label.id);
                return Err(SetupError::new("client", problem));
            }
        }
        let is_host = |host: &String| url::Host::parse(host).is_ok() && !host.contains('*');
        SetupError::unless(
            self.document_hosts.iter().flatten().all(is_host),
            "document_hosts",
            "give bare hosts, such as client.example",
        )?;
        let clients = Clients {
            fixed,
            machines: self.machines.take(),
            registers: self.registers,
            document_hosts: self.document_hosts.take(),
            fetcher: Fetcher::new(self.reach),
        };
        SetupError::unless(
            clients.registers
                || clients.reads_documents()
                || !clients.fixed.is_empty()
                || clients.has_machines(),
            "client",
            "add one, since registration and documents are both off",
        )?;
        Ok(clients)
    }

    fn login(&mut self, has_machines: bool) -> Result<LoginMethod, SetupError> {
        let has_callers = has_machines || self.companies.is_some() || self.has_login();
        match (self.user.take(), self.login_page.take()) {
            (Some(user), Some(page)) => {
                check_page("login_page", &page)?;
                let return_parameter = self.return_parameter.clone();
                Ok(LoginMethod::Own {
                    user,
                    page,
                    return_parameter,
                })
            }
            (None, None) if has_callers => Ok(LoginMethod::Upstream),
            (Some(_), None) => Err(SetupError::new(
                "login_page",
                "say where someone who is not logged in should go",
            )),
            _ => Err(SetupError::new(
                "user",
                "give either `user` and `login_page`, or `upstream`",
            )),
        }
    }
}

fn check_times(times: Lifetimes) -> Result<Lifetimes, SetupError> {
    SetupError::unless(
        (Duration::from_secs(1)..=DAY).contains(&times.token),
        "token_lifetime",
        "it must be from a second to a day",
    )?;
    for (name, time) in [
        ("grant_lifetime", times.grant),
        ("grant_idle_time", times.idle),
    ] {
        SetupError::unless(
            time >= times.token,
            name,
            "it must be at least `token_lifetime`",
        )?;
    }
    SetupError::unless(
        !times.key.is_zero(),
        "key_lifetime",
        "it must be more than zero",
    )?;
    Ok(times)
}
