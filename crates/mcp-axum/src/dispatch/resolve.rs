//! From a request's method and name to what will serve it.

use std::sync::Arc;

use serde_json::Value;

use super::Server;
use crate::auth::{Policy, Principal};
use crate::config::Kind;
use crate::error::Error;
use crate::operation::Chain;
use crate::routing::{Entry, VisibleEntries};
use crate::wire::{Envelope, SERVED};

pub(super) struct Target<'a> {
    pub(super) chain: Arc<Chain>,
    pub(super) entry: Option<&'a Entry>,
    /// Whether the chain ends in a completer, and not in the entry's own handler.
    pub(super) completes: bool,
    /// What had to be read to find it: a template's variables, or a completion's parameters.
    pub(super) found: Option<Value>,
}

impl<'a> Target<'a> {
    fn of(entry: &'a Arc<Entry>) -> Self {
        Self {
            chain: entry.chain.clone(),
            entry: Some(entry),
            completes: false,
            found: None,
        }
    }

    pub(super) fn authorize(&self, who: Option<&Principal>, policy: Policy) -> Result<(), Error> {
        self.entry
            .map_or(Ok(()), |entry| entry.spec.access.authorize(who, policy))
    }
}

pub(super) fn resolve<'a>(
    server: &Server,
    view: VisibleEntries<'a, '_>,
    envelope: &Envelope,
) -> Result<Target<'a>, Error> {
    let name = envelope.name().unwrap_or_default();
    match envelope.method() {
        "tools/call" => view.require(Kind::Tool, name).map(Target::of),
        "prompts/get" => view.require(Kind::Prompt, name).map(Target::of),
        "resources/read" => match view.resource(name) {
            Some((entry, found)) => Ok(Target {
                found,
                ..Target::of(entry)
            }),
            None => Err(Error::unknown_resource(name)),
        },
        "completion/complete" => completion(view, envelope.params_value()?),
        method => match server.methods.get(method, view.shared) {
            Some(chain) => Ok(Target {
                chain: chain.clone(),
                entry: None,
                completes: false,
                found: None,
            }),
            None => view
                .find(Kind::Method, method)
                .map(Target::of)
                .ok_or_else(|| unknown_method(method)),
        },
    }
}

/// A client that looks for a handshake has no other way to learn which revision to speak.
fn unknown_method(method: &str) -> Error {
    match method {
        "initialize" => {
            Error::unknown_method(&format!("initialize; revision {SERVED} has no handshake"))
        }
        _ => Error::unknown_method(method),
    }
}

fn completion<'a>(view: VisibleEntries<'a, '_>, params: Value) -> Result<Target<'a>, Error> {
    let text = |object: &str, member: &str| {
        params[object][member].as_str().ok_or_else(|| {
            Error::bad_params(format!("`params.{object}.{member}` must be a string"))
        })
    };
    let (argument, _) = (text("argument", "name")?, text("argument", "value")?);
    let entry = match text("ref", "type")? {
        "ref/prompt" => view.require(Kind::Prompt, text("ref", "name")?)?,
        "ref/resource" => {
            let uri = text("ref", "uri")?;
            view.find(Kind::Template, uri)
                .or_else(|| view.find(Kind::Resource, uri))
                .ok_or_else(|| Error::unknown_resource(uri))?
        }
        _ => {
            return Err(Error::bad_params(
                "`params.ref.type` must be `ref/prompt` or `ref/resource`",
            ));
        }
    };
    Ok(Target {
        chain: entry.completion(argument),
        entry: Some(entry),
        completes: true,
        found: Some(params),
    })
}
