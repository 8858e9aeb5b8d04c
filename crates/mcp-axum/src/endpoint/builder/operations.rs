//! The settings for operators.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use super::McpBuilder;
use crate::error::{BuildError, Error};
use crate::operations::activity::ActivityLog;
use crate::runtime::{Tenant, TenantLimits};

impl McpBuilder {
    /// Keeps a log of calls in the [`store`](Self::store), for [`Mcp::operations`](crate::Mcp::operations).
    pub fn activity(mut self, log: ActivityLog) -> Self {
        self.called.push("activity");
        self.controls.activity = Some(log);
        self
    }

    /// Lets an operator [turn things off](crate::operations::Operations::turn_off). Every instance needs it
    /// and a [`store`](Self::store), which it reads before its first request and then every 2 s.
    pub fn switches(mut self) -> Self {
        self.controls.has_switches = true;
        self
    }

    /// Gives every tenant these limits. A caller with no tenant has only its own.
    pub fn tenant_limits(mut self, limits: TenantLimits) -> Self {
        self.fixed_tenant_limits = Some(limits);
        self.tenant_limits_by(move |_| ready(Ok(limits)))
    }

    /// Looks up each tenant's limits, as from its plan in the app's database.
    ///
    /// A tenant's first request waits for `lookup`, and gets a 503 if that fails. Once the answer is
    /// 30 s old, the next request has it looked up again in the background. After a failure the last
    /// answer stays.
    pub fn tenant_limits_by<F>(
        mut self,
        lookup: impl Fn(Tenant) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<TenantLimits, Error>> + Send + 'static,
    {
        self.called.push("tenant_limits");
        self.controls.tenant_limits = Some(Arc::new(move |tenant| Box::pin(lookup(tenant))));
        self
    }

    pub(super) fn check_controls(&self) -> Result<(), BuildError> {
        if (self.controls.activity.as_ref()).is_some_and(|it| it.retention < Duration::from_secs(1))
        {
            let problem = "its `retention` must be at least 1 s";
            return Err(BuildError::setting("activity", problem));
        }
        let checked = self
            .fixed_tenant_limits
            .map(TenantLimits::check)
            .transpose();
        (checked.map(drop)).map_err(|problem| BuildError::setting("tenant_limits", problem))
    }
}
