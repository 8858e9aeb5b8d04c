//! Finds a call's approval, or asks for one.

use std::time::Duration;

use axum::extract::OriginalUri;
use mcp_axum_protocol::ToolResult;
use tokio::time::{Instant, sleep};

use super::Needs;
use super::step::{Step, Steps, text_of};
use crate::auth::{Principal, StoredPrincipal};
use crate::call::{AbandonOnDrop, Unit, Verdict, bound_to_url};
use crate::config::{Consent, Spec};
use crate::error::Error;
use crate::handler::Invocation;
use crate::input::Input;
use crate::state::approval::{self, ApprovalRecord, Decision, Granted, RequestedCall};
use crate::store::Format;
use crate::util::{clock, digest, hex};

const LINK: &str = "mcp-axum/approval";
/// How long a call waits once its user has opened the page. Clients give up after 60 s.
const PATIENCE: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(500);
const LONGEST_PREVIEW: usize = 16 << 10;

/// The inner error is what the call is answered with in place of running.
pub(super) async fn obtain(
    invocation: &mut Invocation,
    tool: &Spec,
    needs: Needs,
) -> Result<Result<Granted, ToolResult>, Error> {
    let call = invocation.call.clone();
    let (runtime, input) = (&call.runtime, Input(call.clone()));
    let (Some(who), Some(page)) = (&call.principal, &runtime.settings.approval_url) else {
        return Err(Error::unauthenticated(&[]));
    };
    let covered = digest::of(&[
        tool.name.as_bytes(),
        &digest::of_json(&invocation.arguments),
    ]);
    let at_url = bound_to_url(&covered, &mut invocation.parts, needs.reads_endpoint_url);
    let id = approval::id(who, &at_url.unwrap_or(covered));
    let (table, url) = (approval::table(runtime), format!("{page}/{id}"));
    if table.get(&id).await?.is_none() {
        approval::check_room(runtime, who, 1).await?;
        let preview = match preview(invocation, tool).await? {
            // Nobody is asked to approve what would fail.
            Some(result) if result.is_error => return Ok(Err(result)),
            result => result.as_ref().map(as_text),
        };
        let uri = (invocation.parts.extensions.get::<OriginalUri>())
            .map_or(&invocation.parts.uri, |it| &it.0);
        let endpoint = at_url.map(|_| match uri.query().filter(|_| needs.reads_endpoint_url) {
            Some(query) => format!("{}?{query}", uri.path()),
            None => uri.path().to_owned(),
        });
        request(invocation, who, &id, (needs.calls, endpoint), preview).await?;
    }
    let mut until = None;
    loop {
        match table.get(&id).await?.map(|row| (row.value.decision, row)) {
            Some((Decision::Approved, row)) => return Ok(Ok(Granted { id, row })),
            Some((Decision::Declined, _)) => {
                return Ok(Err(ToolResult::error(
                    "The person declined this call, so nothing was done. Do not repeat it.",
                )));
            }
            None => {
                return Ok(Err(ToolResult::error(
                    "The request for approval has ended, and this call did nothing. Repeat it to ask again.",
                )));
            }
            Some((Decision::Waiting, _)) => {}
        }
        if until.is_none() && input.can_open_url() {
            let message = format!("`{}` needs approval before it runs.", tool.name);
            let is_open = input
                .open_url(LINK, &message, &url)
                .await
                .accepted()
                .is_some();
            until = is_open.then(|| Instant::now() + PATIENCE.min(call.limits.call_time / 2));
        }
        if until.is_none_or(|until| Instant::now() >= until) || runtime.quotas.is_draining() {
            let text = format!(
                "Nothing was done yet: a person must approve this call at {url} . Give the user that link. Once they have answered, repeat the call with the same arguments."
            );
            return Ok(Err(ToolResult::error(text).meta(LINK, url)));
        }
        sleep(POLL).await;
    }
}

async fn request(
    invocation: &Invocation,
    who: &Principal,
    id: &str,
    (calls, endpoint): (Vec<RequestedCall>, Option<String>),
    preview: Option<String>,
) -> Result<(), Error> {
    let (runtime, name) = (
        invocation.call.runtime.clone(),
        invocation.call.envelope.client_name(),
    );
    let record = ApprovalRecord {
        format: Format,
        caller: StoredPrincipal::name_of(who),
        client_name: name.map(|name| name.chars().take(100).collect()),
        calls,
        endpoint,
        preview,
        secret: hex::encode(digest::random::<16>()),
        decision: Decision::Waiting,
        expires_ms: clock::ms_from_now(clock::bounded(runtime.settings.limits.approval_time)),
    };
    let (who, id) = (who.clone(), id.to_owned());
    let storing = async move { approval::store(&runtime, &who, &id, record).await };
    invocation.call.runtime.finish(storing).await
}

async fn preview(
    Invocation {
        call,
        parts,
        arguments,
    }: &Invocation,
    tool: &Spec,
) -> Result<Option<ToolResult>, Error> {
    if !tool.oversight.previews {
        return Ok(None);
    }
    let unit = AbandonOnDrop(Unit::preview(call.runtime.clone(), call.principal.as_ref()));
    unit.0.open_transaction().await?;
    let step = Step {
        unit: unit.0.clone(),
        consent: Consent::Approved,
    };
    let result = Steps::of(call, parts)?
        .run(step, &tool.name, arguments)
        .await?;
    if !result.is_error {
        unit.0.finish(Verdict::Succeeded(Box::default())).await?;
    }
    Ok(Some(result))
}

fn as_text(result: &ToolResult) -> String {
    let mut text = (result.structured_content.as_ref())
        .map_or_else(|| text_of(result), |json| json.get().to_owned());
    if text.len() > LONGEST_PREVIEW {
        text.truncate(text.floor_char_boundary(LONGEST_PREVIEW));
        text.push_str("… (the rest is left out)");
    }
    text
}
