//! Tasks as an operator sees them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::Value;

use super::{TaskStatus, Tasks};
use crate::auth::Principal;
use crate::error::Error;
use crate::task::record::{self, TaskRecord, index, owner_prefix};
use crate::util::clock::in_rfc_3339;

/// The most tasks that one page holds, or looks at.
const MOST: usize = 1000;
const READS_AT_ONCE: usize = 8;

/// Which tasks [`Tasks::list`] gives. The default is the first 100 of all.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct TaskFilter {
    tenant: Option<String>,
    owner: Option<String>,
    tool: Option<String>,
    status: Option<TaskStatus>,
    after: Option<String>,
    limit: Option<usize>,
}

impl TaskFilter {
    /// Only those of this tenant, of any issuer.
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// Only those of this issuer, subject and tenant, newest first.
    pub fn principal(mut self, who: &Principal) -> Self {
        self.owner = Some(owner_prefix(Some(who)));
        self
    }

    /// Only those of this tool.
    pub fn tool(mut self, tool: impl Into<String>) -> Self {
        self.tool = Some(tool.into());
        self
    }

    /// Only those with this status.
    pub fn status(mut self, status: TaskStatus) -> Self {
        self.status = Some(status);
        self
    }

    /// The page after the one that gave this cursor.
    pub fn after(mut self, cursor: impl Into<String>) -> Self {
        self.after = Some(cursor.into());
        self
    }

    /// At most this many on a page, up to 1,000.
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = Some(limit);
        self
    }

    /// The prefix of the fewest keys that end in the ids of all the tasks wanted.
    fn index(&self) -> String {
        match (self.status, &self.tenant, &self.tool) {
            (Some(status), ..) if !status.is_final() => index::OPEN.to_owned(),
            (_, Some(tenant), _) => index::of_tenant(tenant),
            (_, _, Some(tool)) => index::of_tool(tool),
            _ => record::PREFIX.to_owned(),
        }
    }

    fn admits(&self, task: &TaskInfo) -> bool {
        self.status.is_none_or(|status| status == task.status)
            && (self.tenant.is_none() || self.tenant == task.tenant)
            && (self.tool.is_none() || self.tool == task.tool)
    }
}

/// A task. Its tool and principal are missing in the oldest records.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TaskInfo {
    /// Its id.
    pub task_id: String,
    /// How it stands.
    pub status: TaskStatus,
    /// Its latest progress message, or why it failed.
    pub status_message: Option<String>,
    /// The tool that was called.
    pub tool: Option<String>,
    /// Its principal's issuer.
    pub issuer: Option<String>,
    /// Its principal's subject.
    pub subject: Option<String>,
    /// Its principal's tenant.
    pub tenant: Option<String>,
    /// Whether its principal is a [machine](Principal::is_machine), and so not the user with that
    /// subject.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_machine: bool,
    /// When it started. It is serialized in RFC 3339.
    #[serde(serialize_with = "in_rfc_3339")]
    pub created_at: SystemTime,
    /// When it last changed.
    #[serde(serialize_with = "in_rfc_3339")]
    pub last_updated_at: SystemTime,
    /// The tool's result, once it has completed. A list leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
}

impl TaskInfo {
    fn of(id: &str, task: &TaskRecord) -> Self {
        let owner = task.owner.as_ref();
        Self {
            task_id: id.to_owned(),
            status: task.status,
            status_message: task.message.clone(),
            tool: task.tool.clone(),
            issuer: owner.map(|owner| owner.issuer.clone()),
            subject: owner.map(|owner| owner.subject.clone()),
            tenant: owner.and_then(|owner| owner.tenant.clone()),
            is_machine: owner.is_some_and(|owner| owner.is_machine),
            created_at: UNIX_EPOCH + Duration::from_millis(task.created_ms),
            last_updated_at: UNIX_EPOCH + Duration::from_millis(task.updated_ms),
            result: None,
        }
    }

    pub(crate) fn with_result(id: &str, task: &TaskRecord) -> Result<Self, Error> {
        let result = task
            .result
            .as_ref()
            .map(|json| serde_json::from_str(json.get()));
        Ok(Self {
            result: result.transpose().map_err(Error::internal)?,
            ..Self::of(id, task)
        })
    }
}

/// One page of tasks.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TaskPage {
    /// The tasks. A page looks at no more than 1,000, so it can be short or empty before the last.
    pub tasks: Vec<TaskInfo>,
    /// For [`TaskFilter::after`], unless this is the last page.
    pub next_cursor: Option<String>,
}

impl Tasks {
    /// Reads a task, with its result.
    pub async fn get(&self, id: &str) -> Result<Option<TaskInfo>, Error> {
        let found = record::load(&self.0, id).await?;
        found
            .map(|found| TaskInfo::with_result(id, &found.task))
            .transpose()
    }

    /// Lists the tasks of all instances.
    pub async fn list(&self, filter: &TaskFilter) -> Result<TaskPage, Error> {
        let after = filter.after.as_deref().unwrap_or_default();
        if after.len() > 64 || !after.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::invalid(
                "The cursor is not one that this list gave out.",
            ));
        }
        let (index, limit) = (filter.index(), filter.limit.unwrap_or(100).clamp(1, MOST));
        let prefix = format!("{index}{}", filter.owner.as_deref().unwrap_or_default());
        let (mut after, mut tasks, mut looked_at) = (format!("{index}{after}"), Vec::new(), 0);
        while looked_at < MOST {
            let keys = self.0.store.keys(&prefix, &after, limit).await?;
            let reads: Vec<_> = keys.iter().map(|key| self.listed(&index, key)).collect();
            let found: Vec<_> = stream::iter(reads)
                .buffered(READS_AT_ONCE)
                .try_collect()
                .await?;
            for (key, task) in keys.iter().zip(found) {
                tasks.extend(task.filter(|task| filter.admits(task)));
                after.clone_from(key);
                if tasks.len() == limit {
                    break;
                }
            }
            if tasks.len() == limit {
                break;
            }
            if keys.len() < limit {
                return Ok(TaskPage {
                    tasks,
                    next_cursor: None,
                });
            }
            looked_at += keys.len();
        }
        let next_cursor = Some(after.split_off(index.len()));
        Ok(TaskPage { tasks, next_cursor })
    }

    async fn listed(&self, index: &str, key: &str) -> Result<Option<TaskInfo>, Error> {
        let id = &key[index.len()..];
        let found = record::load(&self.0, id).await?;
        if index == index::OPEN && found.as_ref().is_some_and(|found| found.task.has_ended()) {
            index::close(&self.0, id).await;
        }
        Ok(found.map(|found| TaskInfo::of(id, &found.task)))
    }

    /// Cancels every task of `who`.
    pub(crate) async fn cancel_all(&self, who: &Principal) -> Result<(), Error> {
        let mut filter = TaskFilter::default().principal(who).limit(MOST);
        loop {
            let page = self.list(&filter).await?;
            let running = page.tasks.iter().filter(|task| !task.status.is_final());
            let cancels: Vec<_> = running.map(|task| self.cancel(&task.task_id)).collect();
            stream::iter(cancels)
                .buffered(READS_AT_ONCE)
                .try_collect::<Vec<_>>()
                .await?;
            match page.next_cursor {
                Some(cursor) => filter = filter.after(cursor),
                None => return Ok(()),
            }
        }
    }
}
