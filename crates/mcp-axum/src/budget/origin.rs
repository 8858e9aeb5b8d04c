//! What is kept of a call, so that a reader of its parts can be checked as it was.

use axum::extract::{FromRequestParts, RawPathParams};
use futures_util::FutureExt;
use http::request::Parts;
use serde_json::Value;

use super::part::CutReply;
use super::stored::Permission;
use crate::auth::required_scopes;
use crate::call::Call;
use crate::config::Spec;
use crate::error::Error;
use crate::operation::Operation;
use crate::routing::Entry;
use crate::state::arguments_to_keep;
use crate::util::digest::{self, Digest};
use crate::util::hex;

/// The call that gave a result.
pub(crate) struct Origin {
    context: Vec<u8>,
    /// If the tool has layers.
    arguments: Option<Value>,
    /// The scopes that the handler required in an earlier request.
    scopes: Vec<String>,
    /// The id of the key or task under which the result is stored. Each reading that gives the
    /// same parts then has the same handle.
    pub(super) stored_as: Option<String>,
}

impl Origin {
    /// `call` is the request that reads a result of `tool`.
    pub(super) fn new(tool: &Spec, call: &Call, parts: &mut Parts) -> Self {
        Self {
            context: context(tool, call, parts),
            arguments: None,
            scopes: Vec::new(),
            stored_as: None,
        }
    }

    /// `None` unless its tool has a budget.
    #[inline]
    pub(crate) fn of(operation: &mut Operation) -> Option<Self> {
        let tool = operation
            .call
            .spec
            .as_ref()
            .filter(|spec| spec.reply_budget.is_some())?;
        let key = operation.call.unit.get().and_then(|unit| unit.key());
        Some(Self {
            arguments: operation
                .chain
                .has_layers()
                .then(|| arguments_to_keep(&operation.arguments)),
            stored_as: key.map(|key| key.id.to_string()),
            ..Self::new(tool, &operation.call, &mut operation.parts)
        })
    }

    /// For the result that is stored under the key or task `id`, which `request` reads.
    pub(crate) fn of_stored(
        tool: &Entry,
        request: (&Call, &Parts),
        id: &str,
        arguments: Value,
        scopes: Vec<String>,
    ) -> Self {
        Self {
            arguments: tool.chain.has_layers().then_some(arguments),
            scopes,
            stored_as: Some(id.to_owned()),
            ..Self::new(&tool.spec, request.0, &mut request.1.clone())
        }
    }

    pub(super) fn handle(&self, cut: &CutReply, room: usize) -> String {
        // A tool's layers may make something else of the result at each reading.
        let from = |id: &String| {
            let first = cut.parts.first().map_or(0, |part| part.length);
            let sizes = [room, first].map(usize::to_be_bytes);
            digest::of(&[
                b"reply",
                id.as_bytes(),
                &self.context,
                sizes.as_flattened(),
                cut.text.as_bytes(),
            ])
        };
        let bytes = self.stored_as.as_ref().map_or_else(digest::random, from);
        hex::encode(bytes)[..32].to_owned()
    }

    pub(super) fn permission(
        self,
        tool: &Spec,
        call: &Call,
        handle: &str,
    ) -> Result<Permission, Error> {
        let seal = |arguments: Value| {
            let (sealer, json) = (&call.runtime.sealer, arguments.to_string());
            sealer.seal(
                &sealing_context(handle),
                std::time::Duration::MAX,
                json.as_bytes(),
            )
        };
        Ok(Permission {
            tool: tool.name.to_string(),
            context: self.context_digest(handle),
            scopes: [self.scopes, required_scopes(call.principal.as_ref())].concat(),
            arguments: self.arguments.map(seal).transpose()?,
        })
    }

    /// With the handle, which the store lacks, so that nobody can test guesses of a key against it.
    pub(super) fn context_digest(&self, handle: &str) -> String {
        hex::encode(digest::of(&[handle.as_bytes(), &self.context]))
    }
}

pub(super) fn sealing_context(handle: &str) -> Digest {
    digest::of(&[b"reply arguments", handle.as_bytes()])
}

/// What tells callers apart besides their principal: the values in the endpoint's path, as in
/// `/{tenant}/mcp`, and where there is no principal, the headers that the app is given.
fn context(tool: &Spec, call: &Call, parts: &mut Parts) -> Vec<u8> {
    let mut context = Vec::new();
    let mut add =
        |value: &[u8]| context.extend([&value.len().to_be_bytes(), value].into_iter().flatten());
    // No run of a resumable task sees the URL.
    if !tool.resumable
        && let Some(Ok(params)) = RawPathParams::from_request_parts(parts, &()).now_or_never()
    {
        params.iter().for_each(|(_, value)| add(value.as_bytes()));
    }
    if call.principal.is_none() {
        let is_new_each_time = |name: &str| {
            ["request-id", "correlation", "trace"]
                .iter()
                .any(|word| name.contains(word))
        };
        for name in tool
            .passed_headers
            .iter()
            .filter(|name| !is_new_each_time(name.as_str()))
        {
            add(name.as_ref());
            parts
                .headers
                .get_all(name)
                .iter()
                .for_each(|value| add(value.as_bytes()));
        }
    }
    context
}
