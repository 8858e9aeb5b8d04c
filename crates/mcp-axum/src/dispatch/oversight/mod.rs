//! Holds a call back until a person has agreed to it, and runs plans.

mod approval;
mod plan;
mod references;
mod replay;
mod step;

use std::sync::Arc;

pub(super) use replay::recheck_steps;
pub(super) use step::Step;

use super::path::guarded;
use crate::call::{Call, Clearance, REPLAYED};
use crate::config::{Consent, Spec};
use crate::error::Error;
use crate::handler::{Invocation, Running};
use crate::input::Input;
use crate::operation::{Chain, Operation, asking};
use crate::state::approval::RequestedCall;
use crate::task::run::{WAITED_ON, retried};
use crate::wire::Outcome;

const QUESTION: &str = "mcp-axum/confirm";

/// What a call, or a whole plan, needs of a person.
struct Needs {
    consent: Consent,
    questions: Vec<String>,
    calls: Vec<RequestedCall>,
    reads_endpoint_url: bool,
}

impl Needs {
    fn none() -> Self {
        Self {
            consent: Consent::None,
            questions: Vec::new(),
            calls: Vec::new(),
            reads_endpoint_url: false,
        }
    }

    /// `are_known` is unset for arguments that refer to the result of an earlier step.
    fn add(
        &mut self,
        tool: &Spec,
        arguments: serde_json::Value,
        are_known: bool,
    ) -> Result<(), Error> {
        let needed = guarded(|| Ok(tool.oversight.needed(are_known.then_some(&arguments))))?;
        self.consent = self.consent.max(needed);
        self.reads_endpoint_url |= tool.reads_endpoint_url && !tool.oversight.runs_plans;
        if let Some(question) = &tool.oversight.question {
            self.questions.push(match are_known {
                true => guarded(|| question(&arguments).map_err(Error::internal))?,
                false => format!("Run `{}` with {arguments}?", tool.name),
            });
        }
        let title = tool.listing["title"].as_str().map(str::to_owned);
        self.calls.push(RequestedCall {
            tool: tool.name.to_string(),
            title,
            arguments,
        });
        Ok(())
    }
}

/// Asks outside the tool's layers, so that none holds a place while a person thinks, and so that a
/// preview can pass through them.
pub(super) fn after_consent(chain: Arc<Chain>) -> Arc<Chain> {
    let start = move |mut invocation: Invocation, _: &()| -> Running {
        let (chain, call) = (chain.clone(), invocation.call.clone());
        let cleared = async move {
            if let Some(instead) = clear(&mut invocation).await? {
                return Ok(instead);
            }
            // A plan's replay must pass the layers of its steps, for which they are needed again.
            let is_plan = (invocation.call.spec.as_ref()).is_some_and(|it| it.oversight.runs_plans);
            let kept = is_plan.then(|| (invocation.parts.clone(), invocation.arguments.clone()));
            let call = invocation.call.clone();
            let outcome = Operation::before(chain, invocation).advance().await?;
            let is_replay = outcome
                .tool_result()
                .is_some_and(|it| it.meta.contains_key(REPLAYED));
            match kept.filter(|_| is_replay) {
                Some((parts, plan)) => recheck_steps((&call, &parts), &plan, outcome).await,
                None => Ok(outcome),
            }
        };
        asking(call, Box::pin(cleared))
    };
    Chain::new(Arc::default(), Arc::new(start))
}

/// Gives the call its clearance, or what it is answered with meanwhile.
async fn clear(invocation: &mut Invocation) -> Result<Option<Outcome>, Error> {
    let call = invocation.call.clone();
    let spec = call
        .spec
        .as_ref()
        .ok_or_else(|| Error::internal("a call names no tool"))?;
    // It only answers the questions of a task that was let through, and starts nothing.
    if call.task.as_ref().is_some_and(|run| run.waits) && call.questions.recall(WAITED_ON).is_some()
    {
        return Ok(None);
    }
    let mut needs = Needs::none();
    if spec.oversight.runs_plans {
        needs = match plan::check(invocation).await {
            Ok(needs) => needs,
            Err(failure) if has_used_its_key(&call).await? => return Err(failure.withheld()),
            Err(failure) => return Err(failure.nothing_done()),
        };
    }
    if spec.oversight.question.is_some() || spec.oversight.needs_approval.is_some() {
        needs.add(spec, invocation.arguments.clone(), true)?;
        // The steps say all that the plan's own arguments do.
        needs.calls.pop_if(|_| spec.oversight.runs_plans);
    }
    if needs.consent <= call.consent() {
        return Ok(None);
    }
    let input = Input(call.clone());
    let has_page = call.runtime.settings.approval_url.is_some() && call.principal.is_some();
    let clearance = if has_used_its_key(&call).await? {
        Clearance::Replay
    } else if needs.consent == Consent::Confirmed && (input.can_elicit() || !has_page) {
        input.confirm(QUESTION, &needs.questions.join("\n")).await?;
        Clearance::Confirmed
    } else {
        let answer = approval::obtain(invocation, spec, needs).await?;
        call.log_entry().inspect(|log_entry| {
            log_entry.note(|fields| match answer {
                Ok(_) => fields.approved = true,
                Err(_) => fields.reason = Some("not_approved".into()),
            })
        });
        // The person may have taken a while.
        call.check_switches()?;
        match answer {
            Ok(approval) => Clearance::Approved {
                approval: Box::new(approval),
                is_spent: false.into(),
            },
            Err(instead) => return Ok(Some(instead.into())),
        }
    };
    call.clearance.get_or_init(|| Box::new(clearance));
    Ok(None)
}

async fn has_used_its_key(call: &Call) -> Result<bool, Error> {
    let Some(key) = call.unit().key() else {
        return Ok(false);
    };
    // Looked at first, so that a commit in between is seen by the read.
    Ok(call.runtime.keys_in_transaction.contains(&key.id)
        || key
            .look_up(&call.runtime, call.principal.as_ref())
            .await?
            .is_some()
        || retried(call).await?.is_some())
}
