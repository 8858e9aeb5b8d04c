//! What the app says about the person who opens the console.

use axum::response::{IntoResponse, Response};
use mcp_axum::operations::Operations;
use mcp_axum::{Error, Handles, Mcp, Principal};

/// A person who may use the console.
#[derive(Debug, Clone)]
#[must_use]
pub struct Operator {
    pub(crate) name: String,
    pub(crate) tenant: Option<String>,
    issuers: Option<Vec<String>>,
    pub(crate) principal: Option<Principal>,
}

impl Operator {
    /// One who sees and can stop every tenant. The log gives `name` with each change. An empty one
    /// is nobody.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            tenant: None,
            issuers: None,
            principal: None,
        }
    }

    /// Limits all that the person sees and changes to one tenant. An empty name lets nobody in.
    pub fn for_tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// As [`for_tenant`](Self::for_tenant), at an endpoint with several issuers, whose tenants can
    /// share a name.
    pub fn for_tenant_of(
        mut self,
        issuers: impl IntoIterator<Item = impl Into<String>>,
        tenant: impl Into<String>,
    ) -> Self {
        self.issuers = Some(issuers.into_iter().map(Into::into).collect());
        self.for_tenant(tenant)
    }

    /// Has the page of tools show what this person's own agents get, with their toolset. Without it,
    /// the page shows the tools that the endpoint was built with.
    pub fn with_principal(mut self, who: Principal) -> Self {
        self.principal = Some(who);
        self
    }

    pub(crate) fn operations(&self, mcp: &Mcp) -> Result<Operations, Error> {
        let all = mcp.operations().by(&self.name);
        match (&self.tenant, &self.issuers) {
            (Some(tenant), Some(issuers)) => Ok(all.for_tenant_of(issuers, tenant)),
            (Some(tenant), None) => all.for_tenant(tenant),
            (None, _) => Ok(all),
        }
    }

    /// What these seal opens only for the same operator, on any instance.
    pub(crate) fn handles(&self, mcp: &Mcp) -> Handles {
        let identity = serde_json::json!([self.name, self.tenant, self.issuers]);
        let who = Principal::builder("mcp-axum-console", identity.to_string()).build();
        mcp.handles(Some(&who))
    }
}

/// What the app's check can return: an [`Operator`], in an `Option`, and in a `Result` whose error
/// is a response.
///
/// The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say who may use the console",
    note = "return an `Operator`, in an `Option` or a `Result<_, impl IntoResponse>` if need be"
)]
pub trait IntoOperator: Sealed {}

impl<T: Sealed> IntoOperator for T {}

pub(crate) use sealed::{Answer, Sealed};

mod sealed {
    #[derive(Debug)]
    pub enum Answer {
        Operator(super::Operator),
        Nobody,
        Failed(super::Response),
    }

    pub trait Sealed {
        fn answer(self) -> Answer;
    }
}

impl Sealed for Operator {
    fn answer(self) -> Answer {
        match self.name.is_empty() || self.tenant.as_deref() == Some("") {
            true => Answer::Nobody,
            false => Answer::Operator(self),
        }
    }
}

impl<T: Sealed> Sealed for Option<T> {
    fn answer(self) -> Answer {
        self.map_or(Answer::Nobody, T::answer)
    }
}

impl<T: Sealed, E: IntoResponse> Sealed for Result<T, E> {
    fn answer(self) -> Answer {
        self.map_or_else(|error| Answer::Failed(error.into_response()), T::answer)
    }
}
