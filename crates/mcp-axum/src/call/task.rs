//! Turns a call into a task.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Call, Promotion, Stop, idempotent};
use crate::auth::{demanded_of, require_all};
use crate::config::{Spec, TaskSupport, Work};
use crate::error::Error;
use crate::runtime::{Account, Charge};
use crate::state::task::{self as record, Snapshot, Status, Stored, owner_prefix};
use crate::state::{Key, Standing};
use crate::store::{self, Format, Write};
use crate::util::{clock, digest};
use crate::wire::{Envelope, Outcome};
use mcp_axum_protocol::TASKS_EXTENSION;
use serde_json::json;

pub(crate) fn require_tasks(envelope: &Envelope) -> Result<(), Error> {
    if envelope.client_capabilities()["extensions"][TASKS_EXTENSION].is_object() {
        return Ok(());
    }
    Err(Error::missing_capability(
        json!({"extensions": {TASKS_EXTENSION: {}}}),
    ))
}

/// The part of a call that is to run as a task.
#[derive(Default)]
pub(crate) struct TaskRun {
    id: OnceLock<String>,
    starts_in_handler: bool,
    pub(crate) handed_off: AtomicBool,
    /// The newest status message.
    pub(crate) message: watch::Sender<Option<String>>,
}

impl TaskRun {
    pub(crate) fn wanted(spec: &Spec, envelope: &Envelope) -> Result<Option<Box<Self>>, Error> {
        let Some(support) = spec.task else {
            return Ok(None);
        };
        match require_tasks(envelope) {
            Ok(()) => Ok(Some(Box::new(Self {
                starts_in_handler: spec.task_starts_in_handler,
                ..Self::default()
            }))),
            Err(_) if support == TaskSupport::Optional => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Set once the task has started.
    pub(crate) fn id(&self) -> Option<&str> {
        self.id.get().map(String::as_str)
    }

    pub(crate) fn report(&self, message: &str) {
        self.message.send_replace(Some(record::shortened(message)));
    }
}

/// Says which task an idempotency key has started.
#[derive(Serialize, Deserialize)]
struct Link {
    format: Format<1>,
    request: String,
    task: String,
}

fn link_key(key: &Key) -> String {
    format!("task-of:{}", key.id)
}

enum Earlier {
    /// What a retry is answered with.
    Found(Outcome),
    /// The version of a link to a task that no longer counts.
    Nothing(Option<i64>),
}

/// Starts the task before the handler runs, or gives what an earlier call with its key led to.
pub(super) async fn enter(call: &Call) -> Result<Option<Outcome>, Error> {
    let Some(run) = &call.task else {
        return Ok(None);
    };
    if run.starts_in_handler {
        retried(call).await
    } else {
        start_task(call, run).await
    }
}

/// What an earlier call with this call's key led to, for a call that may become a task.
pub(super) async fn retried(call: &Call) -> Result<Option<Outcome>, Error> {
    if call.task.is_none() || call.is_task() {
        return Ok(None);
    }
    Ok(match earlier(call, false).await? {
        Earlier::Found(outcome) => Some(outcome),
        Earlier::Nothing(_) => None,
    })
}

/// `holds_key` says that this call has already claimed its idempotency key.
async fn earlier(call: &Call, holds_key: bool) -> Result<Earlier, Error> {
    let Some(key) = call.unit().key() else {
        return Ok(Earlier::Nothing(None));
    };
    let linked = call.runtime.store.get(&link_key(key)).await?;
    let version = linked.as_ref().map(|record| record.version);
    if holds_key {
        return Ok(Earlier::Nothing(version));
    }
    let mut task = None;
    if let Some(link) = linked.as_ref().map(store::decode::<Link>).transpose()? {
        task = record::load(&call.runtime, &link.task)
            .await?
            .map(|found| (link, found.task));
    }
    // Read after the task, since a task ends only after its key is settled.
    let standing = key.look_up(&call.runtime, call.principal.as_ref()).await?;
    let speaks_for_key = |task: &Stored| match &standing {
        _ if !task.has_ended() => true,
        // It did nothing, so the retry goes ahead.
        None => false,
        // Its instance can die, or it can be cancelled, just after its work was recorded.
        Some(Standing::Done(_)) => task.status == Status::Completed || task.lease.is_none(),
        Some(_) => true,
    };
    match (task.filter(|(_, task)| speaks_for_key(task)), standing) {
        (Some((link, task)), _) => {
            require_all(call.principal.as_ref(), &task.scopes)?;
            key.check_request(&link.request)?;
            Snapshot::of(&link.task, task)
                .into_created()
                .map(Earlier::Found)
        }
        (_, Some(standing)) => idempotent::replay(&standing.into_recorded()?).map(Earlier::Found),
        (_, None) => Ok(Earlier::Nothing(version)),
    }
}

/// Stores the task and hands the call to its runner, unless this is a retry.
pub(crate) async fn start_task(call: &Call, run: &TaskRun) -> Result<Option<Outcome>, Error> {
    refuse_in_transaction(call, "start its task")?;
    let (usage, account) = (&call.runtime.usage, Account::of(call.principal.as_ref()));
    let promotion = loop {
        let replaced = match earlier(call, run.starts_in_handler).await? {
            Earlier::Found(outcome) => return Ok(Some(outcome)),
            Earlier::Nothing(replaced) => replaced,
        };
        // A call that holds its key was admitted before its work.
        if !call.unit().holds_key_alone() {
            usage.admit(account).await?;
        }
        let (promotion, (undo, refund)) = create(call, account).await?;
        let Some(key) = call.unit().key() else {
            break promotion;
        };
        let link = Link {
            format: Format,
            request: key.request.clone(),
            task: promotion.id().to_owned(),
        };
        let link = Write::put(
            link_key(key),
            replaced,
            serde_json::to_vec(&link).map_err(Error::internal)?,
            lifetime(call),
        );
        if usage.write(account, &link, usage.charge_for(&link)).await? {
            break promotion;
        }
        usage.write(account, &undo, refund).await?;
    };
    run.id.get_or_init(|| promotion.id().to_owned());
    call.outbox.close();
    call.stop.set(Stop::Promoted(Box::new(promotion)));
    // Lets the client have its task id before the handler goes on.
    tokio::task::yield_now().await;
    Ok(None)
}

/// The task's record is written outside the transaction, which on SQLite would wait for itself.
/// On any database, a transaction should not wait for a person.
pub(crate) fn refuse_in_transaction(call: &Call, action: &str) -> Result<(), Error> {
    if call.unit.get().is_some_and(|unit| unit.is_transactional()) {
        return Err(Error::internal(format_args!(
            "a task's handler cannot {action} while it holds a transaction; move that to a tool of its own"
        )));
    }
    Ok(())
}

fn lifetime(call: &Call) -> Duration {
    clock::bounded(
        call.limits
            .task_time
            .saturating_add(call.runtime.settings.limits.task_retention),
    )
}

/// Also gives what takes the task back.
async fn create(call: &Call, account: Account) -> Result<(Promotion, (Write, Charge)), Error> {
    let (runtime, who) = (&call.runtime, call.principal.as_ref());
    let (limits, prefix) = (&runtime.settings.limits, owner_prefix(who));
    let mut permit = runtime.quotas.admit(Work::Task, who)?;
    permit.confirm().await?;
    // Anonymous callers are one owner, so they get the instance's limit.
    let most = if who.is_some() {
        limits.stored_tasks
    } else {
        limits.stored_tasks.max(limits.tasks)
    };
    if most != usize::MAX && runtime.store.count(&record::key(&prefix)).await? >= most as u64 {
        return Err(Error::over_quota(
            StatusCode::TOO_MANY_REQUESTS,
            "stored_tasks",
            most,
        ));
    }
    let (lease, now) = (
        runtime.presence.lease(&runtime.store).await?,
        clock::now_ms(),
    );
    let until = runtime.usage.until(lifetime(call));
    let mut task = Stored {
        format: Format,
        scopes: call
            .spec
            .iter()
            .flat_map(|spec| spec.access.scopes.clone())
            .collect(),
        tool: call.spec.as_ref().map(|spec| spec.name.to_string()),
        counted_until: Some(until),
        result_size: call.limits.result_size,
        created_ms: now,
        updated_ms: now,
        deadline_ms: now + clock::millis(clock::bounded(call.limits.task_time)),
        expires_ms: now + clock::millis(lifetime(call)),
        lease: Some(lease.id.clone()),
        status: Status::Working,
        message: None,
        requests: Default::default(),
        answers: Default::default(),
        result: None,
        error: None,
    };
    task.require(&demanded_of(who));
    let id = prefix + &hex::encode(digest::random::<16>());
    let write = task.write(&id, None)?;
    // Made before the write, so that the record is ended however this future ends.
    let promotion = Promotion::new(
        runtime.clone(),
        Snapshot::of(&id, task).into_created()?,
        id,
        lease,
        permit,
    );
    let charge = Charge::record(until, &write.key, write.value());
    runtime.usage.write(account, &write, charge).await?;
    let undo = Write::delete(&write.key, write.version().unwrap_or_default());
    Ok((promotion, (undo, -charge)))
}
