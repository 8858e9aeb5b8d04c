//! What an operator may do with switches.

use std::time::Duration;

use tokio::time::timeout;

use super::Operations;
use super::switches::{Switch, SwitchInfo, SwitchRecord, Target};
use crate::config::Kind;
use crate::error::Error;

/// How long a list waits for the store, before it shows what this instance knows.
const PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_REASON: usize = 1000;
const LONGEST_NAME: usize = 2048;

impl Operations {
    /// Whether the endpoint has [switches](crate::McpBuilder::switches).
    pub fn has_switches(&self) -> bool {
        self.runtime().switches.is_some()
    }

    /// What is turned off, the latest first. It works while the store is down.
    pub async fn switches(&self) -> Result<Vec<SwitchInfo>, Error> {
        let runtime = self.runtime();
        let board = runtime.switchboard()?;
        let _ = timeout(PATIENCE, runtime.read_switches()).await;
        runtime.follow_switches().await?;
        let table = board.table();
        let seen = table.all().filter(|record| self.sees_switch(record));
        let mut seen: Vec<_> = seen
            .map(|record| {
                let mut info = record.info();
                if let Some(scope) = &self.scope {
                    let tenant = record.switch.tenant.as_ref();
                    info.is_locked = !(record.switch.is_tenants_own && tenant == Some(scope));
                    info.by.take_if(|_| tenant.is_none());
                }
                info
            })
            .collect();
        seen.sort_by_key(|info| std::cmp::Reverse(info.at));
        Ok(seen)
    }

    fn sees_switch(&self, record: &SwitchRecord) -> bool {
        match (&self.scope, &record.switch.tenant, &record.switch.target) {
            (None, ..) => true,
            (Some(own), Some(tenant), _) => own.overlaps(tenant),
            (Some(_), None, Target::Tool(name)) => {
                let entries = self.server.catalogue.entries();
                (entries.get(Kind::Tool, name)).is_some_and(|tool| self.sees_tool(tool))
            }
            // It may be another customer's own program.
            (Some(_), None, Target::Client(_)) => false,
            (Some(_), None, Target::Writes | Target::Everything) => true,
        }
    }

    /// Turns something off on every instance within 5 s, until it is [turned on](Self::turn_on).
    /// Models are told `reason`. The change is logged.
    ///
    /// A handle that is limited to a tenant turns it off for that tenant only. A tenant can have
    /// 1,000 switches of its own, and make 60 changes a minute. If any tool has a `visible_if`, such
    /// a handle is not told that a tool's name is unknown. On an endpoint with toolsets, no handle is.
    pub async fn turn_off(&self, switch: Switch, reason: &str) -> Result<(), Error> {
        let (mut switch, reason) = (self.limited(switch)?, reason.trim());
        if let Target::Tool(name) = &mut switch.target {
            *name = self.tool_named(name)?;
        }
        if reason.chars().count() > LONGEST_REASON {
            let message = format!("A reason can be at most {LONGEST_REASON} characters long.");
            return Err(Error::invalid(message));
        }
        let told = format!("Turned off {switch}. {reason}");
        self.set(switch, Some(reason), told).await.map(drop)
    }

    /// Ends a switch, and says whether there was one. The change is logged.
    ///
    /// A handle that is limited to a tenant can end only the switches that such a handle has set. To end
    /// one of those as the operator, take it from [`switches`](Self::switches).
    pub async fn turn_on(&self, switch: Switch) -> Result<bool, Error> {
        let mut switch = self.limited(switch)?;
        // The tool may be gone by now.
        if let Target::Tool(name) = &mut switch.target
            && let Ok(known) = self.tool_named(name)
        {
            *name = known;
        }
        let told = format!("Turned on {switch}.");
        self.set(switch, None, told).await
    }

    async fn set(&self, switch: Switch, reason: Option<&str>, told: String) -> Result<bool, Error> {
        let tool = match &switch.target {
            Target::Tool(name) => Some(name.as_str()),
            _ => None,
        };
        let change = self.change(switch.tenant.as_ref(), tool, told.trim_end().to_owned());
        let record = SwitchRecord::new(switch, reason, self.operator.clone());
        let (runtime, is_off) = (self.runtime().clone(), reason.is_some());
        let steps = async move { runtime.set_switch(record, is_off, change).await };
        self.runtime().finish(steps).await
    }

    fn limited(&self, mut switch: Switch) -> Result<Switch, Error> {
        if let Some(scope) = &self.scope {
            if switch.tenant_name().is_some_and(|name| name != scope.name) {
                return Err(Error::not_found("tenant"));
            }
            (switch.tenant, switch.is_tenants_own) = (Some(scope.clone()), true);
        }
        let target = match &mut switch.target {
            Target::Tool(name) | Target::Client(name) => {
                *name = name.trim().to_owned();
                Some(&*name)
            }
            Target::Writes | Target::Everything => None,
        };
        let mut names = (target.into_iter()).chain(switch.tenant.as_ref().map(|it| &it.name));
        if names.any(|name| name.is_empty() || name.len() > LONGEST_NAME) {
            let message = format!("A name must be 1 to {LONGEST_NAME} bytes long.");
            return Err(Error::invalid(message));
        }
        Ok(switch)
    }

    /// The tool's own spelling of its name. A switch on a misspelt one would stop nothing.
    fn tool_named(&self, name: &str) -> Result<String, Error> {
        let catalogue = &self.server.catalogue;
        let entries = catalogue.entries();
        let tools = entries.listing(Kind::Tool).sorted.iter();
        let (shown, hidden): (Vec<_>, Vec<_>) = tools.partition(|tool| self.sees_tool(tool));
        let mut names = shown.into_iter().map(|tool| &*tool.spec.name);
        // It may be in a tenant's toolset, or hidden. Refusing other names would give those away.
        let takes_any_name = catalogue.loader().is_some() || !hidden.is_empty();
        let found = (names.clone().find(|known| *known == name))
            .or_else(|| names.find(|known| known.eq_ignore_ascii_case(name)))
            .or(takes_any_name.then_some(name));
        let unknown = || Error::invalid(format!("There is no tool named `{name}`."));
        found.map(str::to_owned).ok_or_else(unknown)
    }
}
