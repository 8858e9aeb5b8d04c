//! Finds the resumable tasks that no instance runs, and runs them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::request::Parts;
use mcp_axum_protocol::meta;
use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::auth::{Principal, StoredPrincipal};
use crate::call::{Call, Unit};
use crate::config::Work;
use crate::dispatch::{Server, Serving};
use crate::error::Error;
use crate::layers::Cancellation;
use crate::operation::Operation;
use crate::routing::Entry;
use crate::runtime::{Lease, Runtime, Topic, retry_during_outage};
use crate::schema::ReadOptions;
use crate::task::record;
use crate::task::record::job::{CLAIMS, Claim, JobCall, JobState};
use crate::task::run::{JobRun, TaskRun};
use crate::task::{finish_job, run_job};
use crate::util::clock;
use crate::util::repeats::warn_repeated;
use crate::wire::Envelope;

/// With the 15 s in which a lease lapses, how soon after a crash its work goes on.
const POLL: Duration = Duration::from_secs(1);

const PAGE: usize = 256;
const CLAIMS_AT_ONCE: usize = 8;

/// All that any run of a resumable task has of a request. The first gets no more than a later
/// one, so that an extractor which needs more fails at once.
pub(crate) fn bare_parts(envelope: &Envelope, who: Option<&Principal>) -> Parts {
    let (mut parts, ()) = http::Request::default().into_parts();
    parts.extensions.insert(envelope.clone());
    who.map(|who| parts.extensions.insert(who.clone()));
    parts
}

pub(crate) async fn keep_resuming(server: Weak<Server>) {
    let Some(runtime) = server.upgrade().map(|server| server.runtime.clone()) else {
        return;
    };
    let released = runtime.hub.watch(vec![Topic::jobs()]).await;
    while let Some(server) = server.upgrade().filter(|_| !runtime.quotas.is_draining()) {
        if let Err(error) = look(&server).await {
            warn_repeated("resumable tasks cannot be looked for; trying again", &error);
            runtime.background.store_is_up().await;
            sleep(Lease::GRACE).await;
        }
        drop(server);
        let _ = timeout(POLL, released.changed()).await;
    }
}

/// Takes one step for each lease, so the work does not grow with the jobs of living instances.
async fn look(server: &Arc<Server>) -> Result<(), Error> {
    let (runtime, mut after) = (&server.runtime, String::new());
    let background = &runtime.background;
    while let Some(first) = background
        .run_upkeep(runtime.store.keys(CLAIMS, &after, 1))
        .await?
        .pop()
    {
        let first = Claim::of_key(first);
        let prefix = format!("{CLAIMS}{}:", first.lease());
        after.clear();
        while !is_alive(runtime, &first).await? {
            let keys = runtime.store.keys(&prefix, &after, PAGE).await?;
            let Some(last) = keys.last() else { break };
            after.clone_from(last);
            let adopt = |key| adopt_or_warn(server, Claim::of_key(key));
            stream::iter(keys)
                .for_each_concurrent(CLAIMS_AT_ONCE, adopt)
                .await;
        }
        after = prefix + "~";
    }
    Ok(())
}

async fn is_alive(runtime: &Runtime, claim: &Claim) -> Result<bool, Error> {
    Ok(runtime
        .leases
        .is_alive(&*runtime.store, claim.lease())
        .await?)
}

async fn adopt_or_warn(server: &Arc<Server>, found: Claim) {
    let adopting = server.runtime.background.run_check(adopt(server, &found));
    if let Err(error) = adopting.await
        && !error.is_cancellation()
    {
        warn_repeated("a task could not be resumed", &(found.id(), error));
    }
}

async fn adopt(server: &Arc<Server>, found: &Claim) -> Result<(), Error> {
    let runtime = &server.runtime;
    let Some(old) = found.current(runtime).await? else {
        return Ok(());
    };
    if is_alive(runtime, &old).await? {
        return Ok(());
    }
    let Some(job) = old.call(runtime).await? else {
        return old.remove(runtime).await;
    };
    let mut who = job.principal.clone().map(StoredPrincipal::restore);
    who.iter_mut().for_each(Principal::record_required_scopes);
    let task = record::load(runtime, old.id())
        .await?
        .map(|found| found.task);
    let Some(task) = task.filter(|task| !task.has_ended()) else {
        return finish_job(
            runtime,
            &old,
            who.as_ref(),
            job.key.as_ref(),
            &Err(Error::cancelled()),
        )
        .await;
    };
    runtime.follow_switches().await?;
    // In a rollout, another instance may have the tool, or room for it.
    let entry = server.catalogue.any_tool(who.as_ref(), &job.tool).await?;
    let Some(entry) = entry.filter(|entry| entry.spec.resumable && !runtime.quotas.is_draining())
    else {
        return Ok(());
    };
    let Ok(permit) = runtime.quotas.admit(Work::Task, who.as_ref()) else {
        return Ok(());
    };
    let has_failed = old.is_released() && !old.read(runtime).await?.0.attempt_is_unused;
    let lease = runtime.leases.lease(&runtime.store).await?;
    let claim = Claim::new(&lease.id, old.id());
    let state = retry_during_outage(runtime, || {
        old.pass(runtime, &claim, JobState::next_attempt)
    })
    .await?;
    // Its last runner may only have been cut off, and should stop.
    runtime.hub.publish(Topic::task(claim.id()));
    metrics::counter!("mcp.server.tasks.resumed").increment(1);

    let (attempt, has_result) = (state.attempts, state.result.is_some());
    // With a stored result only the layers run again, so it waits only if one has just failed.
    let back_off = state.back_off().filter(|_| has_failed || !has_result);
    tracing::info!(tool = &*entry.spec.name, attempt, "a task resumes here");
    let run = TaskRun::resumed(claim.id(), JobRun::later(claim.clone(), state));
    let mut operation = operation(server, &entry, job, who, run)?;
    let call = operation.call.clone();
    let work = async move {
        let call = operation.call.clone();
        if !has_result && attempt > call.runtime.settings.limits.task_attempts {
            return Err(Error::task_lost());
        }
        if let Some(pause) = back_off {
            sleep(clock::jittered(pause)).await;
            let begin = |state: &mut JobState| state.attempt_is_unused = false;
            retry_during_outage(&call.runtime, || claim.update(&call.runtime, begin)).await?;
        }
        if !has_result {
            call.check_switches()?;
        }
        // The tool may have changed since the call.
        entry
            .spec
            .access
            .authorize(call.principal.as_ref(), call.runtime.settings.policy)?;
        let reading = entry
            .reader
            .read(&mut operation.arguments, || "", ReadOptions::EXACT, 0, 0);
        reading.verdict.map_err(Error::invalid_arguments)?;
        catch_unwind(AssertUnwindSafe(|| operation.advance()))
            .map_err(|_| Error::panicked())?
            .await
    };
    let time_left = Duration::from_millis(task.deadline_ms.saturating_sub(clock::now_ms()));
    tokio::spawn(async move {
        let _held = (permit, lease);
        run_job(call, Box::pin(work), time_left).await;
    });
    Ok(())
}

fn operation(
    server: &Arc<Server>,
    entry: &Entry,
    job: JobCall,
    who: Option<Principal>,
    run: Box<TaskRun>,
) -> Result<Operation, Error> {
    let runtime = &server.runtime;
    let params = json!({"name": job.tool, "arguments": job.arguments, "_meta": {meta::CLIENT_CAPABILITIES: job.capabilities}});
    let message = json!({"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params});
    let (envelope, cancellation) = (Envelope::of_message(&message)?, CancellationToken::new());
    let mut parts = Box::new(bare_parts(&envelope, who.as_ref()));
    parts.extensions.insert(Cancellation(cancellation.clone()));
    let call = Arc::new(Call {
        unit: Unit::new(runtime.clone(), who.as_ref(), job.key).into(),
        task: Some(run),
        ..Call::new(
            runtime,
            envelope,
            who,
            Some(entry.spec.clone()),
            Some(cancellation),
        )
    });
    parts.extensions.insert(Serving {
        call: call.clone(),
        server: server.clone(),
    });
    Ok(Operation {
        call,
        parts,
        arguments: job.arguments,
        chain: entry.chain.clone(),
        depth: 0,
    })
}
