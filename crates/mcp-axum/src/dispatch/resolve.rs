//! From a request's method and name to what will serve it.

use std::sync::Arc;

use serde_json::Value;

use super::Server;
use crate::auth::{Policy, Principal};
use crate::config::Kind;
use crate::error::Error;
use crate::operation::Chain;
use crate::routing::{Entries, Entry};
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
    fn of(entry: &'a Entry) -> Self {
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

/// The catalogue as one caller sees it. A hidden entry is absent here, so no later step can tell
/// it from one that does not exist.
struct View<'a, 'b> {
    entries: &'a Entries,
    policy: Policy,
    who: Option<&'b Principal>,
}

pub(super) fn resolve<'a>(
    server: &Server,
    entries: &'a Entries,
    envelope: &Envelope,
    who: Option<&Principal>,
) -> Result<Target<'a>, Error> {
    let view = View {
        entries,
        policy: server.runtime.settings.policy,
        who,
    };
    let name = envelope.name().unwrap_or_default();
    match envelope.method() {
        "tools/call" => view.require(Kind::Tool, name).map(Target::of),
        "prompts/get" => view.require(Kind::Prompt, name).map(Target::of),
        "resources/read" => view
            .find(Kind::Resource, name)
            .map(Target::of)
            .or_else(|| view.template(name))
            .ok_or_else(|| Error::unknown_resource(name)),
        "completion/complete" => view.completion(envelope.params_value()?),
        method => match server.methods.get(method, entries) {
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

impl<'a> View<'a, '_> {
    fn sees(&self, entry: &Entry) -> bool {
        entry.spec.access.is_visible(self.who, self.policy)
    }

    fn find(&self, kind: Kind, name: &str) -> Option<&'a Entry> {
        self.entries
            .get(kind, name)
            .filter(|entry| self.sees(entry))
            .map(Arc::as_ref)
    }

    fn require(&self, kind: Kind, name: &str) -> Result<&'a Entry, Error> {
        self.find(kind, name)
            .ok_or_else(|| Error::unknown(format!("unknown {}: {name}", kind.noun())))
    }

    fn template(&self, uri: &str) -> Option<Target<'a>> {
        self.entries
            .templates_by_specificity()
            .iter()
            .find_map(|entry| {
                let variables = entry
                    .template
                    .as_ref()?
                    .matches(uri)
                    .filter(|_| self.sees(entry))?;
                Some(Target {
                    found: Some(variables),
                    ..Target::of(entry)
                })
            })
    }

    fn completion(&self, params: Value) -> Result<Target<'a>, Error> {
        let text = |object: &str, member: &str| {
            params[object][member].as_str().ok_or_else(|| {
                Error::bad_params(format!("`params.{object}.{member}` must be a string"))
            })
        };
        let (argument, _) = (text("argument", "name")?, text("argument", "value")?);
        let entry = match text("ref", "type")? {
            "ref/prompt" => self.require(Kind::Prompt, text("ref", "name")?)?,
            "ref/resource" => {
                let uri = text("ref", "uri")?;
                self.find(Kind::Template, uri)
                    .or_else(|| self.find(Kind::Resource, uri))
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
}
