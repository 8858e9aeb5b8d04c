use std::fmt;
use std::sync::{Arc, Weak};

use http::HeaderMap;
use mcp_axum_protocol::MirroredParam;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Host;
use crate::auth::{Access, Policy, Principal};
use crate::error::{BuildError, Error};
use crate::layers::{Target, check_mirrored_params, check_name_header};
use crate::runtime::Runtime;
use crate::schema::{self, ArgumentReader, Derived, ReadOptions, SchemaSource, Trial};
use crate::wire::Envelope;

/// How deep, and how large in memory, JSON that was sent inside a string may be.
const REPAIR_DEPTH: usize = 16;
const REPAIR_ROOM: usize = 1 << 20;

/// Collects the [`Checks`] of one entry, before there is an endpoint.
pub struct ChecksBuilder {
    access: Access,
    arguments: Derived,
    trial: Trial,
    payload: fn() -> Option<Value>,
}

impl ChecksBuilder {
    /// For an entry that takes `Arguments`, and gives a `Payload`.
    pub fn new<Arguments: DeserializeOwned + JsonSchema, Payload: JsonSchema>() -> Self {
        Self {
            access: Access::default(),
            arguments: schema::derive::<Arguments>,
            trial: schema::trial::<Arguments>,
            payload: schema::output::<Payload>,
        }
    }

    /// As [`Tool::scope`](crate::Tool::scope).
    pub fn scope(&mut self, scope: String) {
        self.access.scopes.push(scope);
    }

    /// As [`Tool::visible_if`](crate::Tool::visible_if).
    pub fn visible_if(&mut self, predicate: impl Fn(&Principal) -> bool + Send + Sync + 'static) {
        self.access.predicates.push(Arc::new(predicate));
    }

    /// As [`Tool::public`](crate::Tool::public).
    pub fn public(&mut self) {
        self.access.public = true;
    }

    /// Whether [`public`](Self::public) was called.
    pub fn is_public(&self) -> bool {
        self.access.public
    }

    /// Checks the declaration of the entry of this `kind` and `name`.
    pub fn build(self, kind: &'static str, name: &str, host: &Host) -> Result<Checks, BuildError> {
        self.try_build(host)
            .map_err(|problem| BuildError::entry(kind, name, problem))
    }

    fn try_build(self, host: &Host) -> Result<Checks, String> {
        let settings = &host.runtime.settings;
        self.access.check(settings.policy)?;
        settings.scopes.check_grantable(&self.access)?;
        settings.scopes.note_event_type(&self.access);
        let mut enforced = (self.arguments)();
        schema::require_object(&enforced)?;
        if enforced["type"] == "object" && enforced.get("properties").is_none() {
            enforced["properties"] = json!({});
        }
        let input_schema = schema::without_optional_nulls(&enforced);
        Ok(Checks {
            payload_schema: (self.payload)()
                .ok_or("its payload must be a JSON object; use a struct with named fields")?,
            mirrored: MirroredParam::find_all(&input_schema)?,
            reader: ArgumentReader::new(&enforced, SchemaSource::Derived, Some(self.trial))?,
            input_schema,
            access: self.access,
            policy: settings.policy,
            runtime: Arc::downgrade(&host.runtime),
            options: settings.arguments,
        })
    }
}

/// A tool's checks of access, headers and arguments, for an entry of another kind, such as an event
/// type. The endpoint's settings apply to them.
#[non_exhaustive]
pub struct Checks {
    /// The schema of its arguments, as it is listed.
    pub input_schema: Value,
    /// The schema of what it gives.
    pub payload_schema: Value,
    access: Access,
    policy: Policy,
    runtime: Weak<Runtime>,
    options: ReadOptions,
    reader: ArgumentReader,
    mirrored: Vec<MirroredParam>,
}

impl Checks {
    /// Checks `Mcp-Name`. Older revisions need no mirrored header, but a gateway may have believed
    /// one that was sent.
    pub fn check_name(envelope: &Envelope, headers: &HeaderMap, name: &str) -> Result<(), Error> {
        check_name_header(Target::of(headers), envelope, name)
    }

    /// Whether the caller may know that the entry exists.
    pub fn is_visible(&self, who: Option<&Principal>) -> bool {
        self.access.is_visible(who, self.policy)
    }

    /// A refusal has the status and challenge that it would have from a tool, and `code`.
    pub fn authorize(&self, who: Option<&Principal>, code: i32) -> Result<(), Error> {
        let verdict = self.access.authorize(who, self.policy);
        verdict.map_err(|refusal| refusal.with_code(code))
    }

    /// Fails while a [switch](crate::operations::Switch) has turned off the caller's client or tenant.
    pub async fn require_switched_on(&self, who: Option<&Principal>) -> Result<(), Error> {
        let runtime = self.runtime.upgrade().ok_or_else(Error::shutting_down)?;
        runtime.follow_switches().await?;
        runtime.check_switches(who, None)
    }

    /// Repairs the arguments, and checks them and the headers that mirror them.
    pub fn read(
        &self,
        envelope: &Envelope,
        headers: &HeaderMap,
        arguments: &mut Value,
    ) -> Result<(), Error> {
        let json = || envelope.raw_arguments();
        let reading = (self.reader).read(arguments, json, self.options, REPAIR_DEPTH, REPAIR_ROOM);
        check_mirrored_params(headers, envelope, &self.mirrored, arguments)?;
        reading.verdict.map_err(Error::invalid_arguments)
    }
}

impl fmt::Debug for ChecksBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChecksBuilder").finish_non_exhaustive()
    }
}

impl fmt::Debug for Checks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checks").finish_non_exhaustive()
    }
}
