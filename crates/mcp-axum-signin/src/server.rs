//! All that the endpoints share.

use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;

use crate::clients::Clients;
use crate::pages::ConsentPage;
use crate::scopes::Scopes;
use crate::site::Site;
use crate::state::{Grant, Grants, Records, Tickets};
use crate::tokens::Keys;
use crate::upstream::Provider;
use crate::user::{Ask, OnRefresh};
use crate::{Account, SignInVerifier, Unavailable, audit};

pub(crate) enum Login {
    Own {
        user: Ask<Parts>,
        page: String,
        return_parameter: String,
    },
    Upstream {
        provider: Box<Provider>,
        user: Ask<Account>,
    },
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Times {
    pub(crate) token: Duration,
    pub(crate) grant: Duration,
    pub(crate) idle: Duration,
    pub(crate) grace: Duration,
    pub(crate) key: Duration,
}

pub(crate) struct Server {
    pub(crate) site: Site,
    pub(crate) scopes: Scopes,
    pub(crate) times: Times,
    pub(crate) login: Login,
    pub(crate) on_refresh: OnRefresh,
    pub(crate) consent_page: ConsentPage,
    pub(crate) clients: Clients,
    pub(crate) records: Records,
    pub(crate) tickets: Tickets,
    pub(crate) grants: Grants,
    pub(crate) keys: Arc<Keys>,
    pub(crate) verifier: SignInVerifier,
}

impl Server {
    pub(crate) async fn end_grant(
        &self,
        id: &str,
        grant: &Grant,
        cause: &str,
    ) -> Result<(), Unavailable> {
        self.verifier.end_grant(id).await?;
        audit::ended(id, grant, cause);
        Ok(())
    }
}
