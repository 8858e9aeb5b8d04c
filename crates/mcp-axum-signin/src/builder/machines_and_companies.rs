//! The settings for machines, companies' providers and DPoP.

use std::fmt::Display;
use std::sync::Arc;

use mcp_axum_oauth::parts::dpop;

use super::{SignInBuilder, ask};
use crate::clients::{ClientProfile, Lookup};
use crate::site::PublicSite;
use crate::upstream::{Companies, Providers};
use crate::{Account, Company, CompanyQuery, IntoUser, Machine, SetupError, Unavailable};

fn lookup<Q, T, E: Display, F>(
    setter: &'static str,
    find: impl Fn(Q) -> F + Send + Sync + 'static,
) -> Lookup<Q, T>
where
    F: Future<Output = Result<Option<T>, E>> + Send + 'static,
{
    Box::new(move |query| {
        let found = find(query);
        Box::pin(async move {
            found
                .await
                .map_err(|cause| Unavailable::new(format_args!("`{setter}` failed: {cause}")))
        })
    })
}

impl SignInBuilder {
    /// Adds a machine that is fixed in code, and turns the client credentials grant on.
    pub fn machine(mut self, machine: Machine) -> Self {
        self.fixed_machines.push(machine);
        self
    }

    /// Looks machines up by their `client_id`, and turns the client credentials grant on.
    ///
    /// `find` runs for each token, and once in each token lifetime while a webhook is open. Its
    /// error gives 503. It is never asked about a URL, or about a client that registered itself.
    pub fn machines<F, E: Display>(
        mut self,
        find: impl Fn(String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Option<Machine>, E>> + Send + 'static,
    {
        self.only_once("machines", self.machines.is_some());
        self.machines = Some(lookup("machines", find));
        self
    }

    /// Takes identity assertions (ID-JAG) from the provider that each tenant trusts.
    ///
    /// `find` runs for each assertion and each login, and its error gives 503. `user` says who an
    /// account is here, or refuses it with `None`. That user is in the company's tenant, and one
    /// whom `user` puts in another is refused. A provider can claim any subject or email address,
    /// so look the account up within [its tenant](Account::tenant).
    pub fn companies<F, E: Display, U>(
        mut self,
        find: impl Fn(CompanyQuery) -> F + Send + Sync + 'static,
        user: impl Fn(Account) -> U + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Option<Company>, E>> + Send + 'static,
        U: Future<Output: IntoUser> + Send + 'static,
    {
        self.only_once("companies", self.companies.is_some());
        self.companies = Some(Arc::new(Companies::new(
            lookup("companies", find),
            ask(user),
        )));
        self
    }

    /// Lets people log in at the providers of [`companies`](Self::companies) too. A page asks for
    /// their work email address or their company's name.
    pub fn company_sign_in(mut self) -> Self {
        self.company_sign_in = true;
        self
    }

    /// Gives tokens only for a DPoP proof, and has the endpoint refuse every token without one.
    pub fn require_dpop(mut self) -> Self {
        self.dpop = Some(dpop().required());
        self
    }

    /// Turns DPoP off. It is then not advertised, and a client that sends a proof gets bearer
    /// tokens. Clients whose tokens are already bound must sign in again.
    pub fn without_dpop(mut self) -> Self {
        self.dpop = None;
        self
    }

    /// Whether a person is given a way to log in.
    pub(super) fn has_login(&self) -> bool {
        self.user.is_some()
            || self.login_page.is_some()
            || !self.upstream.is_empty()
            || self.company_sign_in
    }

    pub(super) async fn providers(&mut self, site: &PublicSite) -> Result<Providers, SetupError> {
        SetupError::unless(
            !self.company_sign_in || self.companies.is_some(),
            "company_sign_in",
            "say how to find them with `companies`",
        )?;
        let companies = self.companies.clone().filter(|_| self.company_sign_in);
        Providers::connect(std::mem::take(&mut self.upstream), companies, site).await
    }

    /// Every client that is fixed in code.
    pub(super) fn fixed_clients(&mut self) -> Result<Vec<ClientProfile>, SetupError> {
        let mut profiles: Vec<_> = self
            .clients
            .drain(..)
            .map(|it| it.check())
            .collect::<Result<_, _>>()?;
        for machine in self.fixed_machines.drain(..) {
            let is_declared = |scope: &&String| self.scopes.names().any(|name| name == *scope);
            if let Some(scope) = machine
                .user()
                .scopes
                .iter()
                .flatten()
                .find(|it| !is_declared(it))
            {
                return Err(SetupError::new(
                    "machine",
                    format_args!("declare {scope} with `scope` or `step_up_scope`"),
                ));
            }
            profiles.push(machine.check()?);
        }
        Ok(profiles)
    }
}
