//! Turns a call into a task.

use std::time::Duration;

use http::StatusCode;

use super::hand_off::end_if_abandoned;
use super::retry::{Earlier, KeyLink, earlier, links};
use super::{Promotion, TaskRun, refuse_in_transaction};
use crate::auth::{StoredPrincipal, required_scopes};
use crate::call::{Call, Stop};
use crate::config::Work;
use crate::error::{Error, Retry};
use crate::runtime::Charge;
use crate::state::in_progress;
use crate::store::{Format, Write};
use crate::task::record::job::Claim;
use crate::task::record::{self, RunBy, Snapshot, Status, TaskRecord, index, owner_prefix};
use crate::util::clock;
use crate::wire::Outcome;

/// Stores the task and hands the call to its runner, unless this is a retry. `transactional` says
/// that the handler will claim its key in a transaction.
pub(crate) async fn start_task(
    call: &Call,
    run: &TaskRun,
    transactional: bool,
) -> Result<Option<Outcome>, Error> {
    refuse_in_transaction(call, "start its task")?;
    let mut may_take_over = transactional;
    let promotion = loop {
        let replaced = match earlier(call, run.starts_in_handler).await? {
            Earlier::Found(outcome) => return Ok(Some(outcome)),
            Earlier::HandingOff(id, task) if std::mem::take(&mut may_take_over) => {
                end_if_abandoned(call, &id, &task).await?;
                continue;
            }
            Earlier::HandingOff(..) => return Err(in_progress()),
            Earlier::Nothing(replaced) => replaced,
        };
        if let Some(promotion) = create(call, run, replaced).await? {
            break promotion;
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

/// `replaced` is the version of the key's link to an earlier task. It gives `None` if another call
/// has linked the key first.
async fn create(
    call: &Call,
    run: &TaskRun,
    replaced: Option<i64>,
) -> Result<Option<Promotion>, Error> {
    let (runtime, who) = (&call.runtime, call.principal.as_ref());
    let (account, lifetime) = (runtime.usage.account_of(who), lifetime(call));
    // A call that holds its key was admitted before its work.
    if !call.unit().holds_key_without_transaction() {
        runtime.usage.admit(account).await?;
    }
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
    let until = runtime.usage.until(lifetime);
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
        has_budget: call.has_budget(),
        created_ms: now,
        updated_ms: now,
        deadline_ms: now + clock::millis(clock::bounded(call.limits.task_time)),
        expires_ms: now + clock::millis(lifetime),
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
    let link = call.unit().key().map(|key| {
        let link = KeyLink {
            format: Format,
            request: key.request.clone(),
            task: id.clone(),
        };
        links(runtime).put(&key.id, replaced, &link, lifetime)
    });
    let (link, write) = (link.transpose()?, task.write(runtime, &id, None)?);
    let (indexes, expires_ms) = (index::of_task(&task), task.expires_ms);
    let job = run.job.as_ref().and_then(|job| job.stored_call());
    let claim = job.as_ref().map(|_| Claim::new(&lease.id, &id));
    let created = Snapshot::of(&id, task).into_created()?;
    // Made before any write. If no runner takes it, its drop undoes them all.
    let promotion = Promotion::new(
        runtime.clone(),
        created,
        id,
        lease,
        permit,
        claim,
        indexes.clone(),
    );
    let (runtime, who) = (runtime.clone(), who.cloned());
    let steps = async move {
        let usage = &runtime.usage;
        index::add(&runtime, &indexes, promotion.id(), lifetime).await?;
        if let Some((claim, call)) = promotion.claim.as_ref().zip(job) {
            claim.create(&runtime, &call, expires_ms, until).await?;
        }
        let charge = Charge::record(until, &write.key, write.value());
        usage.write(account, &write, charge).await?;
        // After the write, so that either this sees a revocation or the revocation sees the task.
        if let Some(who) = &who
            && runtime.is_revoked_by_now(who).await?
        {
            return Err(Error::revoked());
        }
        if let Some(link) = link
            && !usage.write(account, &link, usage.charge_for(&link)).await?
        {
            let undo = Write::delete(&write.key, write.version().unwrap_or_default());
            usage.write(account, &undo, -charge).await?;
            return Ok(None);
        }
        Ok(Some(promotion))
    };
    // A write that was dropped in flight could land after it had been undone.
    call.runtime.finish(steps).await
}
