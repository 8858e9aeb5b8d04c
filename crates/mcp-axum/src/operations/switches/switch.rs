//! What a switch turns off, and its record in the store.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::auth::Principal;
use crate::error::Error;
use crate::operations::tenant_scope::TenantScope;
use crate::store::Format;
use crate::util::{clock, digest, hex};

/// Something that an operator can [turn off](crate::operations::Operations::turn_off).
///
/// What is off is left out of lists and searches, and a call gets a tool error with the reason. That
/// holds for a call by name, a step of a plan and a task that resumes. A call that is already running
/// goes on, and a resumable task stops at its next checkpoint. A task can always be cancelled.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[must_use]
pub struct Switch {
    pub(crate) target: Target,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tenant: Option<TenantScope>,
    /// Whether a tenant's admin set it. The operator's switch for the same thing is another one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_tenants_own: bool,
}

/// What a [`Switch`] stops.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Target {
    /// The tool of this name.
    Tool(String),
    /// Each tool and extension method that is not `read_only`.
    Writes,
    /// All that the OAuth client with this id does.
    Client(String),
    /// All that the switch's tenant does.
    Everything,
}

impl Switch {
    /// One tool.
    pub fn tool(name: impl Into<String>) -> Self {
        Self::of(Target::Tool(name.into()))
    }

    /// Each tool and extension method that is not `read_only`.
    pub fn writes() -> Self {
        Self::of(Target::Writes)
    }

    /// All that one [client](Principal::client) does: its calls, reads and events.
    pub fn client(id: impl Into<String>) -> Self {
        Self::of(Target::Client(id.into()))
    }

    /// All that the callers of one tenant do.
    pub fn tenant(name: impl Into<String>) -> Self {
        Self::of(Target::Everything).for_tenant(name)
    }

    fn of(target: Target) -> Self {
        Self {
            target,
            tenant: None,
            is_tenants_own: false,
        }
    }

    /// Only for the tenant of this name, at any issuer.
    pub fn for_tenant(mut self, name: impl Into<String>) -> Self {
        self.tenant = Some(TenantScope::named(name.into().trim()));
        self
    }

    /// What it stops.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The tenant that it is for, unless it is for everyone.
    pub fn tenant_name(&self) -> Option<&str> {
        self.tenant.as_ref().map(|tenant| &*tenant.name)
    }
}

impl fmt::Display for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Target::Tool(name) => write!(f, "the tool {name}"),
            Target::Writes => f.write_str("all writes"),
            Target::Client(id) => write!(f, "the client {id}"),
            Target::Everything => f.write_str("everything"),
        }?;
        match self.tenant_name() {
            Some(name) => write!(f, " for the tenant {name}"),
            None => f.write_str(" for everyone"),
        }
    }
}

/// A switch that is off.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SwitchInfo {
    /// What is off.
    pub switch: Switch,
    /// What models are told.
    pub reason: String,
    /// Who turned it off.
    pub by: Option<String>,
    /// When.
    pub at: SystemTime,
    /// Whether the handle that listed it is limited to a tenant, and cannot turn it on.
    pub is_locked: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SwitchRecord {
    format: Format<1>,
    pub(crate) switch: Switch,
    pub(super) reason: String,
    by: Option<String>,
    at_ms: u64,
}

impl SwitchRecord {
    pub(crate) fn new(switch: Switch, reason: Option<&str>, by: Option<String>) -> Self {
        Self {
            format: Format,
            switch,
            reason: reason.unwrap_or_default().to_owned(),
            by,
            at_ms: clock::now_ms(),
        }
    }

    /// What the ids of all switches start with that are for the same tenant and from the same side.
    pub(super) fn group(&self) -> String {
        let side = if self.switch.is_tenants_own {
            "own"
        } else {
            "op"
        };
        format!("{side}:{}:", json_digest(&self.switch.tenant))
    }

    pub(super) fn id(&self) -> String {
        self.group() + &json_digest(&self.switch.target)
    }

    pub(super) fn applies_to(&self, who: Option<&Principal>) -> bool {
        self.switch
            .tenant
            .as_ref()
            .is_none_or(|tenant| tenant.includes(who))
    }

    pub(super) fn refusal(&self) -> Error {
        let what = match &self.switch.target {
            Target::Tool(name) => format!("The tool `{name}` is"),
            Target::Writes => "Writes are".to_owned(),
            Target::Client(_) => "This client is".to_owned(),
            Target::Everything => "Access for agents is".to_owned(),
        };
        let why = match &*self.reason {
            "" => String::new(),
            reason => format!(" The reason: {reason}"),
        };
        let message = format!("{what} turned off, and a retry will not help. Tell the user.{why}");
        Error::refused_input(message).with_reason("switched_off")
    }

    pub(crate) fn info(&self) -> SwitchInfo {
        SwitchInfo {
            switch: self.switch.clone(),
            reason: self.reason.clone(),
            by: self.by.clone(),
            at: UNIX_EPOCH + Duration::from_millis(self.at_ms),
            is_locked: false,
        }
    }
}

fn json_digest(value: &impl Serialize) -> String {
    hex::encode(&digest::of_json(&serde_json::json!(value))[..16])
}
