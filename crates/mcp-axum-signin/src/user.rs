//! What the app says about a person.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use mcp_axum::Principal;
use serde::{Deserialize, Serialize};

use self::sealed::Sealed;
pub(crate) use self::sealed::UserResult;
use crate::{Unavailable, secret};

/// One of the app's functions that say who the user is.
pub(crate) type UserFn<T> = Box<dyn Fn(T) -> BoxFuture<'static, UserResult> + Send + Sync>;

/// The app's `on_refresh` function.
#[derive(Clone)]
pub(crate) struct OnRefresh(pub(crate) Arc<UserFn<User>>);

impl OnRefresh {
    /// The user as the app knows them now, or `None` if they may not go on.
    pub(crate) async fn ask(&self, person: &Identity) -> Result<Option<User>, Unavailable> {
        match (self.0)(User::from_stored(person.clone())).await {
            UserResult::User(user) => Ok(Some(user).filter(|user| user.person.id() == person.id())),
            UserResult::Nobody => Ok(None),
            UserResult::Failed(reply) => Err(Unavailable::new(format_args!(
                "`on_refresh` failed with {}",
                reply.status()
            ))),
        }
    }
}

/// A person who can connect clients. Subject and tenant together are the identity, and become
/// those of the endpoint's `Principal`.
#[derive(Debug, Clone)]
#[must_use]
pub struct User {
    pub(crate) person: Identity,
    pub(crate) scopes: Option<Vec<String>>,
}

/// The part of a [`User`] that is stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) subject: String,
    pub(crate) tenant: Option<String>,
    pub(crate) name: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_machine: bool,
}

impl User {
    /// A user who may grant every scope. Clients can read `subject`. It must never pass to another
    /// person, so prefer an id to an email address. An empty one is nobody.
    pub fn new(subject: impl Into<String>) -> Self {
        Self::from_stored(Identity {
            subject: subject.into(),
            tenant: None,
            name: None,
            is_machine: false,
        })
    }

    /// Sets the tenant.
    pub fn with_tenant(mut self, tenant: impl Into<String>) -> Self {
        self.person.tenant = Some(tenant.into()).filter(|tenant| !tenant.is_empty());
        self
    }

    /// Sets what the consent page calls the account. The default is the subject.
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.person.name = Some(name.into());
        self
    }

    /// Lets the user grant only these scopes.
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes = Some(scopes.into_iter().map(Into::into).collect());
        self
    }

    /// The subject.
    pub fn subject(&self) -> &str {
        &self.person.subject
    }

    /// The tenant.
    pub fn tenant(&self) -> Option<&str> {
        self.person.tenant.as_deref()
    }

    /// Who the user's tokens say that they are.
    pub(crate) fn principal(&self, issuer: &str) -> Principal {
        let mut who = Principal::builder(issuer, self.subject());
        if let Some(tenant) = self.tenant() {
            who = who.tenant(tenant);
        }
        let who = who.build();
        if self.person.is_machine {
            who.into_machine()
        } else {
            who
        }
    }

    fn from_stored(person: Identity) -> Self {
        Self {
            person,
            scopes: None,
        }
    }

    pub(crate) fn may_grant(&self, scope: &String) -> bool {
        self.scopes
            .as_ref()
            .is_none_or(|scopes| scopes.contains(scope))
    }
}

impl Identity {
    /// What the pages call the account.
    pub(crate) fn label(&self) -> String {
        self.name.as_ref().unwrap_or(&self.subject).clone()
    }

    /// Which of `count` locks or queues this user shares with others.
    pub(crate) fn shard(&self, count: usize) -> usize {
        self.id().bytes().map(usize::from).sum::<usize>() % count
    }

    /// A digest of the subject and tenant, for store keys and comparisons.
    pub(crate) fn id(&self) -> String {
        let mut parts = vec![&*self.subject, self.tenant.as_deref().unwrap_or_default()];
        parts.extend(self.is_machine.then_some("machine"));
        secret::short_digest(&parts)
    }
}

/// What the app's functions can return: a [`User`], or just a subject as a string or an integer.
/// Each can be in an `Option`, and in a `Result` whose error is a response.
///
/// The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say who the user is",
    note = "return a `User` or a `String`, in an `Option` or a `Result<_, impl IntoResponse>` if need be"
)]
pub trait IntoUser: Sealed {}

impl<T: Sealed> IntoUser for T {}

pub(crate) fn answer(output: impl IntoUser) -> UserResult {
    output.answer()
}

mod sealed {
    #[derive(Debug)]
    pub enum UserResult {
        User(super::User),
        Nobody,
        Failed(super::Response),
    }

    pub trait Sealed {
        fn answer(self) -> UserResult;
    }
}

impl Sealed for User {
    fn answer(self) -> UserResult {
        if self.subject().is_empty() || self.person.is_machine {
            UserResult::Nobody
        } else {
            UserResult::User(self)
        }
    }
}

impl<T: Sealed> Sealed for Option<T> {
    fn answer(self) -> UserResult {
        self.map_or(UserResult::Nobody, T::answer)
    }
}

impl<T: Sealed, E: IntoResponse> Sealed for Result<T, E> {
    fn answer(self) -> UserResult {
        self.map_or_else(|error| UserResult::Failed(error.into_response()), T::answer)
    }
}

macro_rules! subjects {
    ($($subject:ty),*) => {$(
        impl Sealed for $subject {
            fn answer(self) -> UserResult {
                User::new(self.to_string()).answer()
            }
        }
    )*};
}

subjects!(String, &str, i32, i64, u32, u64);
