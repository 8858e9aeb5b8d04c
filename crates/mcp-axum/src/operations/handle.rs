//! The operator's handle on an endpoint, which can be limited to one tenant.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::activity::{
    self, EntryFields, EntryKind, LogFilter, LogPage, Recorder, Span, StoredEntry, Summary,
};
use super::tenant_scope::TenantScope;
use super::webhooks::FailingWebhook;
use crate::auth::Principal;
use crate::dispatch::Server;
use crate::error::Error;
use crate::runtime::Runtime;
use crate::store::Endpoints;
use crate::task::{TaskFilter, TaskInfo, TaskPage, Tasks};

/// What an operator can see and do, from [`Mcp::operations`](crate::Mcp::operations).
///
/// It checks nobody's right to use it. For a customer's own admin, limit it with
/// [`for_tenant`](Self::for_tenant).
#[derive(Clone)]
pub struct Operations {
    pub(super) server: Arc<Server>,
    pub(super) scope: Option<TenantScope>,
    pub(super) operator: Option<String>,
}

impl Operations {
    pub(crate) fn new(server: Arc<Server>) -> Self {
        Self {
            server,
            scope: None,
            operator: None,
        }
    }

    /// Those of the endpoint that was built last on a store or a verifier, if one is still there.
    pub fn of(endpoints: &Endpoints) -> Option<Self> {
        endpoints.last(|_| true).map(Self::new)
    }

    /// Names who makes changes, for the activity log.
    #[must_use]
    pub fn by(mut self, operator: impl Into<String>) -> Self {
        self.operator = Some(operator.into());
        self
    }

    /// Limits all that it shows and changes to one tenant. A second limit only narrows the first.
    ///
    /// It fails on an endpoint with several issuers, whose tenants can share a name. Use
    /// [`for_tenant_of`](Self::for_tenant_of) there.
    pub fn for_tenant(self, name: impl Into<String>) -> Result<Self, Error> {
        self.runtime().tenant_names.require_unambiguous()?;
        Ok(self.within(TenantScope::named(name)))
    }

    /// Limits it to the tenant that these issuers know by this name.
    #[must_use]
    pub fn for_tenant_of(
        self,
        issuers: impl IntoIterator<Item = impl Into<String>>,
        name: impl Into<String>,
    ) -> Self {
        let issuers: BTreeSet<String> = issuers.into_iter().map(Into::into).collect();
        self.within(TenantScope {
            name: name.into(),
            issuers: Some(issuers.into_iter().collect()),
        })
    }

    fn within(mut self, mut scope: TenantScope) -> Self {
        if let Some(outer) = self.scope {
            match &mut scope.issuers {
                _ if outer.name != scope.name => {
                    (scope.name, scope.issuers) = (outer.name, Some(Vec::new()));
                }
                Some(issuers) => issuers.retain(|issuer| outer.has_issuer(issuer)),
                None => scope = outer,
            }
        }
        self.scope = Some(scope);
        self
    }

    /// The tenant that it is limited to.
    pub fn tenant(&self) -> Option<&str> {
        self.scope.as_ref().map(|scope| &*scope.name)
    }

    /// The endpoint's title, or else its name.
    pub fn server_name(&self) -> String {
        let info: Value = serde_json::from_str(&self.runtime().server_info).unwrap_or_default();
        let name = info["title"].as_str().or(info["name"].as_str());
        name.unwrap_or_default().to_owned()
    }

    /// The audience of the endpoint's tokens, which must not open an operator's page.
    pub fn resource(&self) -> Option<&str> {
        self.runtime().settings.resource.as_deref()
    }

    /// Whether the endpoint keeps an [activity log](crate::McpBuilder::activity).
    pub fn has_activity(&self) -> bool {
        self.runtime().activity.is_some()
    }

    /// Reads a page of the activity log, newest first. It has every call that this instance has
    /// answered. Those of other instances come within two seconds.
    pub async fn activity(&self, filter: &LogFilter) -> Result<LogPage, Error> {
        activity::page(self.recorder()?, filter, self.scope.as_ref()).await
    }

    /// Sums up the calls of a span that ends now. Those of other instances come within ten seconds.
    pub async fn summary(&self, span: Span) -> Result<Summary, Error> {
        activity::summary(self.recorder()?, span, self.scope.as_ref()).await
    }

    /// Lists tasks, as [`Tasks::list`] does.
    pub async fn tasks(&self, mut filter: TaskFilter) -> Result<TaskPage, Error> {
        if let Some(tenant) = self.tenant() {
            filter = filter.tenant(tenant);
        }
        let mut page = Tasks(self.runtime().clone()).list(&filter).await?;
        page.tasks.retain(|task| self.sees(task));
        Ok(page)
    }

    /// Cancels a task, and says whether it was still running. An unknown id is an error. The change is logged.
    pub async fn cancel_task(&self, id: &str) -> Result<bool, Error> {
        let (this, id) = (self.clone(), id.to_owned());
        let steps = async move {
            let tasks = Tasks(this.runtime().clone());
            let task = tasks.get(&id).await?.filter(|task| this.sees(task));
            let task = task.ok_or_else(|| Error::not_found("task"))?;
            if !tasks.cancel(&id).await? {
                return Ok(false);
            }
            let tenant = task.tenant.map(|name| TenantScope {
                name,
                issuers: task.issuer.map(|issuer| vec![issuer]),
            });
            let told = format!("Cancelled the task {id}.");
            let change = this.change(tenant.as_ref(), task.tool.as_deref(), told);
            change.audit();
            if let Some(recorder) = &this.runtime().activity
                && this
                    .runtime()
                    .store
                    .write(&recorder.write_for(&change)?)
                    .await
                    .is_err()
            {
                recorder.add(change);
            }
            Ok(true)
        };
        self.runtime().finish(steps).await
    }

    /// The webhook subscriptions whose last delivery failed, the longest failing first. Of more than
    /// [`FailingWebhook::MOST`], it gives some of each tenant's.
    pub async fn failing_webhooks(&self) -> Result<Vec<FailingWebhook>, Error> {
        let mut all = Vec::new();
        for source in &self.server.webhook_sources {
            all.extend(source(self.tenant().map(str::to_owned)).await?);
        }
        if let Some(scope) = &self.scope {
            all.retain(|it| scope.holds(Some(&it.issuer), it.tenant.as_deref()));
        }
        all.sort_by_key(|it| it.failing_since);
        all.truncate(FailingWebhook::MOST);
        Ok(all)
    }

    fn sees(&self, task: &TaskInfo) -> bool {
        let (issuer, tenant) = (task.issuer.as_deref(), task.tenant.as_deref());
        (self.scope.as_ref()).is_none_or(|scope| scope.holds(issuer, tenant))
    }

    /// The entry of the activity log for a change that the operator makes.
    pub(super) fn change(
        &self,
        tenant: Option<&TenantScope>,
        tool: Option<&str>,
        told: String,
    ) -> StoredEntry {
        // With no issuer, the entry is for every tenant of that name.
        let issuer = tenant.and_then(|it| it.issuers.as_ref()?.first());
        let mut who = Principal::builder(
            issuer.map_or("", String::as_str),
            self.operator.as_deref().unwrap_or_default(),
        );
        if let Some(tenant) = tenant {
            who = who.tenant(&tenant.name);
        }
        StoredEntry {
            who: Some(who.build()),
            fields: EntryFields {
                detail: Some(told),
                ..EntryFields::new(EntryKind::Change, tool.map(Arc::from))
            },
        }
    }

    pub(super) fn runtime(&self) -> &Arc<Runtime> {
        &self.server.runtime
    }

    fn recorder(&self) -> Result<&Arc<Recorder>, Error> {
        let off = || Error::internal("the activity log is off; add `.activity(…)` to the builder");
        self.runtime().activity.as_ref().ok_or_else(off)
    }
}

impl fmt::Debug for Operations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operations")
            .field("tenant", &self.tenant())
            .field("operator", &self.operator)
            .finish_non_exhaustive()
    }
}
