//! A tool's rules of access, headers and arguments, for an event type.

use std::fmt;
use std::sync::Arc;

use http::HeaderMap;
use mcp_axum_protocol::MirroredParam;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Host;
use crate::auth::{Access, Policy, Principal};
use crate::error::{BuildError, Error};
use crate::layers::{check_mirrored_params, check_name_header};
use crate::schema::{self, Derived, Manner, Origin, Reader, Trial};
use crate::wire::Envelope;

/// How deep, and how large in memory, JSON that was sent inside a string may be.
const REPAIR_DEPTH: usize = 16;
const REPAIR_ROOM: usize = 1 << 20;

pub struct GateSpec {
    access: Access,
    arguments: Derived,
    trial: Trial,
    payload: fn() -> Option<Value>,
}

impl GateSpec {
    pub fn new<Arguments: DeserializeOwned + JsonSchema, Payload: JsonSchema>() -> Self {
        Self {
            access: Access::default(),
            arguments: schema::derive::<Arguments>,
            trial: schema::trial::<Arguments>,
            payload: schema::output::<Payload>,
        }
    }

    pub fn scope(&mut self, scope: String) {
        self.access.scopes.push(scope);
    }

    pub fn visible_if(&mut self, predicate: impl Fn(&Principal) -> bool + Send + Sync + 'static) {
        self.access.predicates.push(Arc::new(predicate));
    }

    pub fn public(&mut self) {
        self.access.public = true;
    }

    pub fn is_public(&self) -> bool {
        self.access.public
    }

    pub fn compile(self, name: &str, host: &Host) -> Result<Gate, BuildError> {
        self.try_compile(host)
            .map_err(|problem| BuildError::entry("event type", name, problem))
    }

    fn try_compile(self, host: &Host) -> Result<Gate, String> {
        let settings = &host.runtime.settings;
        self.access.check(settings.policy)?;
        settings.scopes.check_grantable(&self.access)?;
        let mut enforced = (self.arguments)();
        schema::require_object(&enforced)?;
        if enforced["type"] == "object" && enforced.get("properties").is_none() {
            enforced["properties"] = json!({});
        }
        let input_schema = schema::without_optional_nulls(&enforced);
        Ok(Gate {
            payload_schema: (self.payload)()
                .ok_or("its payload must be a JSON object; use a struct with named fields")?,
            mirrored: MirroredParam::find_all(&input_schema)?,
            reader: Reader::new(&enforced, Origin::Derived, Some(self.trial))?,
            input_schema,
            access: self.access,
            policy: settings.policy,
            manner: settings.arguments,
        })
    }
}

pub struct Gate {
    pub input_schema: Value,
    pub payload_schema: Value,
    access: Access,
    policy: Policy,
    manner: Manner,
    reader: Reader,
    mirrored: Vec<MirroredParam>,
}

impl Gate {
    /// Checks `Mcp-Name`. Older revisions need no mirrored header, but a gateway may have believed
    /// one that was sent.
    pub fn check_name(envelope: &Envelope, headers: &HeaderMap, name: &str) -> Result<(), Error> {
        check_name_header(headers, envelope, name)
    }

    pub fn is_visible(&self, who: Option<&Principal>) -> bool {
        self.access.is_visible(who, self.policy)
    }

    /// A refusal has the status and challenge that it would have from a tool, and `code`.
    pub fn authorize(&self, who: Option<&Principal>, code: i32) -> Result<(), Error> {
        let verdict = self.access.authorize(who, self.policy);
        verdict.map_err(|refusal| refusal.with_code(code))
    }

    /// Repairs the arguments, and checks them and the headers that mirror them.
    pub fn read(
        &self,
        envelope: &Envelope,
        headers: &HeaderMap,
        arguments: &mut Value,
    ) -> Result<(), Error> {
        let reading = (self.reader).read(arguments, self.manner, REPAIR_DEPTH, REPAIR_ROOM);
        check_mirrored_params(headers, envelope, &self.mirrored, arguments)?;
        reading.verdict.map_err(Error::invalid_arguments)
    }
}

impl fmt::Debug for GateSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GateSpec").finish_non_exhaustive()
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate").finish_non_exhaustive()
    }
}
