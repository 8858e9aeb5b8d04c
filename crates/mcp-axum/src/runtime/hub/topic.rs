use std::fmt;

use crate::auth::{Principal, owner_of};
use crate::config::Kind;
use crate::util::digest::{self, Digest};

/// Something that can change, and for whom. It is made of digests, so it has a fixed size and
/// tells a reader of the bus nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Topic {
    subject: u128,
    audience: Audience,
}

/// One tenant, one caller who has no tenant, or everyone.
///
/// A tenant's high bits come from its name, and its low bits from its issuer. With the low bits at
/// zero, it stands for that name at any issuer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Audience(u128);

fn number(bytes: &[u8]) -> u128 {
    bytes
        .iter()
        .fold(0, |sum, byte| sum << 8 | u128::from(*byte))
}

fn hash(parts: &[&[u8]]) -> u128 {
    number(&digest::of(parts)[..16])
}

impl Audience {
    pub(crate) const ALL: Self = Self(0);

    const ISSUER_BITS: u128 = (1 << 48) - 1;

    /// The tenant of `who`, or `who` alone if it has none.
    pub(crate) fn of(who: Option<&Principal>) -> Self {
        match who.and_then(|who| Some((who.issuer(), who.tenant()?))) {
            Some((issuer, tenant)) => Self::tenant(issuer, tenant),
            None => Self(hash(&[b"principal", owner_of(who)]) | 1),
        }
    }

    pub(crate) fn tenant(issuer: &str, tenant: &str) -> Self {
        let issuer = hash(&[issuer.as_bytes()]) & Self::ISSUER_BITS;
        Self(Self::tenant_named(tenant).0 | issuer | 1)
    }

    pub(crate) fn tenant_named(tenant: &str) -> Self {
        Self(hash(&[tenant.as_bytes()]) & !Self::ISSUER_BITS)
    }
}

impl Topic {
    /// For a watcher that waits only for the endpoint to shut down.
    pub(crate) const CLOSING: Self = Self {
        subject: 0,
        audience: Audience::ALL,
    };

    fn about(subject: &[&[u8]]) -> Self {
        Self {
            subject: hash(subject),
            audience: Audience::ALL,
        }
    }

    pub(crate) fn list(kind: Kind) -> Self {
        let listed_with = if kind == Kind::Template {
            Kind::Resource
        } else {
            kind
        };
        Self::about(&[b"list", listed_with.noun().as_bytes()])
    }

    pub(crate) fn resource(uri: &str, audience: Audience) -> Self {
        Self::about(&[b"resource", uri.as_bytes()]).of(audience)
    }

    pub(crate) fn task(id: &str) -> Self {
        Self::about(&[b"task", id.as_bytes()])
    }

    /// A resumable task waits for an instance.
    pub(crate) fn jobs() -> Self {
        Self::task("")
    }

    pub(crate) fn revocations() -> Self {
        Self::about(&[b"revocations"])
    }

    pub(crate) fn switches() -> Self {
        Self::about(&[b"switches"])
    }

    /// The same subject, for a narrower audience.
    pub(crate) fn of(self, audience: Audience) -> Self {
        Self { audience, ..self }
    }

    /// One owner's toolset.
    pub(crate) fn toolset(issuer: &str, id: &str) -> Self {
        Self::about(&[b"toolset", issuer.as_bytes(), id.as_bytes()])
    }

    /// The same toolset, for the subscribers of one list. They hear of a change after the cache.
    pub(crate) fn listed_as(self, kind: Kind) -> Self {
        Self {
            audience: Audience(1 + kind as u128),
            ..self
        }
    }

    pub(super) fn signal(digest: &Digest) -> Self {
        Self {
            subject: number(&digest[..16]),
            audience: Audience(number(&digest[16..])),
        }
    }

    /// The first and last of the watched topics that publishing this one reaches.
    pub(super) fn reach(self) -> (Self, Self) {
        let audience = Audience(match self.audience.0 {
            0 => u128::MAX,
            name if name & Audience::ISSUER_BITS == 0 => name | Audience::ISSUER_BITS,
            exact => exact,
        });
        (self, Self { audience, ..self })
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (subject, audience) = text.split_once('.')?;
        Some(Self {
            subject: u128::from_str_radix(subject, 16).ok()?,
            audience: Audience(u128::from_str_radix(audience, 16).ok()?),
        })
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}.{:x}", self.subject, self.audience.0)
    }
}
