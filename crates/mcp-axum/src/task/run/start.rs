//! Turns a call into a task.

use std::time::Duration;

use http::StatusCode;

use super::retry::{Earlier, KeyLink, earlier, links};
use super::{Promotion, TaskRun, refuse_in_transaction};
use crate::auth::{StoredPrincipal, required_scopes};
use crate::call::{Call, Stop};
use crate::config::Work;
use crate::error::{Error, Retry};
use crate::runtime::{Account, Charge};
use crate::store::{Format, Write};
use crate::task::record::job::Claim;
use crate::task::record::{self, RunBy, Snapshot, Status, TaskRecord, index, owner_prefix};
use crate::util::clock;
use crate::wire::Outcome;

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
        if !call.unit().holds_key_without_transaction() {
            usage.admit(account).await?;
        }
        let (promotion, (undo, refund)) = create(call, run, account).await?;
        let Some(key) = call.unit().key() else {
            break promotion;
        };
        let link = KeyLink {
            format: Format,
            request: key.request.clone(),
            task: promotion.id().to_owned(),
        };
        let link = links(&call.runtime).put(&key.id, replaced, &link, lifetime(call))?;
        if usage.write(account, &link, usage.charge_for(&link)).await? {
            break promotion;
        }
        usage.write(account, &undo, refund).await?;
        if let Some(claim) = &promotion.claim {
            claim.remove(&call.runtime).await?;
        }
    };
    run.id.get_or_init(|| promotion.id().to_owned());
    if let Some((job, claim)) = run.job.as_ref().zip(promotion.claim.clone()) {
        job.start(claim);
    }
    if !run.waits {
        call.outbox.close();
    }
    call.stop.set(Stop::Promoted(Box::new(promotion)));
    // Lets the client have its task id before the handler goes on.
    tokio::task::yield_now().await;
    Ok(None)
}

fn lifetime(call: &Call) -> Duration {
    clock::bounded(
        call.limits
            .task_time
            .saturating_add(call.runtime.settings.limits.task_retention),
    )
}

/// Also gives what takes the task back.
async fn create(
    call: &Call,
    run: &TaskRun,
    account: Account,
) -> Result<(Promotion, (Write, Charge)), Error> {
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
    if let Some(wait) = record::time_until_room(runtime, &prefix, most).await? {
        let refusal = Error::over_limit(StatusCode::TOO_MANY_REQUESTS, "stored_tasks", most);

        return Err(refusal.with_retry(Retry::after(wait)));
    }
    let (lease, now) = (runtime.leases.lease(&runtime.store).await?, clock::now_ms());
    let until = runtime.usage.until(lifetime(call));
    let mut task = TaskRecord {
        format: Format,
        scopes: call
            .spec
            .iter()
            .filter_map(|spec| spec.access.scopes_held_by(who?))
            .flatten()
            .cloned()
            .collect(),
        tool: call.spec.as_ref().map(|spec| spec.name.to_string()),
        counted_until: Some(until),
        owner: who.map(StoredPrincipal::name_of),
        progress: None,
        ending: None,
        result_size: call.limits.result_size,
        created_ms: now,
        updated_ms: now,
        deadline_ms: now + clock::millis(clock::bounded(call.limits.task_time)),
        expires_ms: now + clock::millis(lifetime(call)),
        runner: match run.job {
            Some(_) => RunBy::Job,
            None => RunBy::Instance(lease.id.clone()),
        },
        status: Status::Working,
        message: None,
        requests: Default::default(),
        answers: Default::default(),
        result: None,
        error: None,
        arguments: None,
        handler_result: None,
    };
    task.require(&required_scopes(who));
    let id = record::new_id(who);
    if let Some(arguments) = &run.arguments {
        task.keep_arguments(runtime, &id, arguments)?;
    }
    index::add(runtime, &id, &task).await?;
    let claim = run.job.as_ref().map(|_| Claim::new(&lease.id, &id));
    if let Some((job, claim)) = run.job.as_ref().zip(claim.as_ref()) {
        claim
            .create(runtime, job.stored_call(), task.expires_ms, until)
            .await?;
    }
    let write = task.write(runtime, &id, None)?;
    // Made before the write, so that the record is ended however this future ends.
    let mut promotion = Promotion::new(
        runtime.clone(),
        Snapshot::of(&id, task).into_created()?,
        id,
        lease,
        permit,
    );
    promotion.claim = claim;
    let charge = Charge::record(until, &write.key, write.value());
    runtime.usage.write(account, &write, charge).await?;
    // After the write, so that either this sees a revocation or the revocation sees the task.
    if let Some(who) = who
        && runtime.is_revoked_by_now(who).await?
    {
        if let Some(claim) = &promotion.claim {
            claim.remove(runtime).await?;
        }
        return Err(Error::revoked());
    }
    let undo = Write::delete(&write.key, write.version().unwrap_or_default());
    Ok((promotion, (undo, -charge)))
}
