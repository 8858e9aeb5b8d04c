//! How each of the library's types is made from a request.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{FromRequestParts, OptionalFromRequestParts};
use http::request::Parts;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::auth::{Principal, refuse_credentials};
use crate::call::{Call, Handles, Log, Notifier, Preview, Progress, Unit};
use crate::dispatch::{Server, Serving};
use crate::endpoint::{AppRequest, Mcp};
use crate::error::Error;
use crate::host::UnitOfWork;
use crate::input::Input;
use crate::layers::Cancellation;
use crate::route::Caller;
use crate::routing::{CallerCatalogue, Catalogue, Toolsets};
use crate::state::IdempotencyKey;
use crate::store::{OpenTransaction, Transaction};
use crate::task::{Checkpoint, Task, Tasks};
use crate::wire::{ClientAddress, Envelope};

const ONLY_IN_MCP: &str =
    "it exists only in an MCP call; take it as an `Option` in a handler that also serves REST";
const ADD_ENDPOINT: &str = "add `.layer(Extension(mcp.clone()))` to the REST route";

fn call(parts: &Parts) -> Option<&Arc<Call>> {
    parts.extensions.get().map(|Serving { call, .. }| call)
}

/// The endpoint of an MCP call, or the one that a REST route was given as an extension.
fn server(parts: &Parts) -> Option<&Arc<Server>> {
    let serving = parts.extensions.get().map(|Serving { server, .. }| server);
    serving.or_else(|| parts.extensions.get().map(Mcp::server))
}

/// The unit of an MCP call, or of a REST request behind an `IdempotencyLayer` or a `TxLayer`.
fn unit(parts: &Parts) -> Option<&Arc<Unit>> {
    call(parts)
        .map(|call| call.unit())
        .or_else(|| parts.extensions.get())
        .or_else(|| Some(AppRequest::of(parts)?.unit(parts)))
}

/// A unit that has an endpoint.
fn unit_or_new(parts: &Parts) -> Option<Arc<Unit>> {
    match unit(parts) {
        Some(unit) if AppRequest::of(parts).is_some_and(|it| it.is_stand_in(unit)) => None,
        Some(unit) => Some(unit.clone()),
        None => Some(Unit::new(
            server(parts)?.runtime.clone(),
            parts.extensions.get(),
            None,
        )),
    }
}

/// Makes a type an extractor that fails closed, and also one that can be taken as an `Option`.
macro_rules! extractor {
    ($type:ident, |$parts:ident| $find:expr, else $missing:expr) => {
        impl<S: Sync> FromRequestParts<S> for $type {
            type Rejection = Error;

            async fn from_request_parts($parts: &mut Parts, _: &S) -> Result<Self, Error> {
                AppRequest::as_user($parts, |$parts| $find).await?.ok_or_else(|| $missing)
            }
        }

        impl<S: Sync> OptionalFromRequestParts<S> for $type {
            type Rejection = Infallible;

            async fn from_request_parts($parts: &mut Parts, _: &S) -> Result<Option<Self>, Self::Rejection> {
                Ok(AppRequest::as_user($parts, |$parts| $find).await.ok().flatten())
            }
        }
    };
    ($type:ident, |$parts:ident| $find:expr, $fix:expr) => {
        extractor!($type, |$parts| $find, else Error::missing_layer(concat!("`", stringify!($type), "`"), $fix));
    };
}

extractor!(Principal, |parts| parts.extensions.get().cloned(), else Error::unauthenticated(&[]));
extractor!(
    Envelope,
    |parts| parts.extensions.get().cloned(),
    "add `VersionLayer`"
);
extractor!(
    Cancellation,
    |parts| parts.extensions.get().cloned(),
    "add `CancelLayer`"
);
extractor!(
    Progress,
    |parts| call(parts).cloned().map(Progress),
    ONLY_IN_MCP
);
extractor!(Log, |parts| call(parts).cloned().map(Log), ONLY_IN_MCP);
extractor!(
    Caller,
    |parts| call(parts).map(|call| Caller::new(call.clone(), parts.clone())),
    ONLY_IN_MCP
);
extractor!(Task, |parts| call(parts).cloned().map(Task), ONLY_IN_MCP);
extractor!(
    Input,
    |parts| call(parts)
        .filter(|call| matches!(
            call.envelope.method(),
            "tools/call" | "prompts/get" | "resources/read"
        ))
        .cloned()
        .map(Input),
    "only a tool, prompt or resource can ask for input; take it as an `Option` in a handler that also serves REST"
);
extractor!(
    Catalogue,
    |parts| server(parts).map(|server| server.catalogue.clone()),
    ADD_ENDPOINT
);
extractor!(
    Toolsets,
    |parts| server(parts)
        .zip(unit_or_new(parts))
        .map(|(server, unit)| Toolsets {
            catalogue: server.catalogue.clone(),
            unit
        }),
    ADD_ENDPOINT
);
extractor!(
    CallerCatalogue,
    |parts| parts.extensions.get().map(|Serving { call, server }| {
        (server.catalogue).for_caller(call.principal.as_ref(), &parts.extensions)
    }),
    ONLY_IN_MCP
);
extractor!(
    Tasks,
    |parts| server(parts).map(|server| Tasks(server.runtime.clone())),
    ADD_ENDPOINT
);

extractor!(
    Notifier,
    |parts| unit_or_new(parts).map(|unit| {
        let is_unnamed = refuse_unnamed_user(parts, &unit).is_err();
        Notifier::new(unit, parts.extensions.get(), is_unnamed)
    }),
    ADD_ENDPOINT
);
extractor!(UnitOfWork, |parts| unit_or_new(parts).map(UnitOfWork), else Error::missing_layer("`Emitter`", ADD_ENDPOINT));
extractor!(
    IdempotencyKey,
    |parts| unit(parts)
        .and_then(|unit| unit.key_for_handler())
        .map(IdempotencyKey),
    "call `idempotent` on the tool, or add `mcp.idempotency_layer().required()` to the route"
);

/// Refuses a request that has credentials and no principal: it is some user's, and not anonymous.
fn refuse_unnamed_user(parts: &Parts, unit: &Unit) -> Result<(), Error> {
    let has_principal = parts.extensions.get::<Principal>().is_some();
    if has_principal || unit.runtime().settings.policy.ignores_credentials() {
        return Ok(());
    }
    let spec = call(parts).and_then(|call| call.spec.as_ref());
    refuse_credentials(parts, spec.map_or(&[], |spec| &spec.passed_headers))
}

impl UnitOfWork {
    /// Whether the request has credentials and no principal.
    pub fn has_unnamed_user(&self, parts: &Parts) -> bool {
        refuse_unnamed_user(parts, &self.0).is_err()
    }
}

impl<S: Sync> OptionalFromRequestParts<S> for Handles {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Option<Self>, Error> {
        let find = |parts: &mut Parts| {
            let Some(unit) = unit_or_new(parts) else {
                return Ok(None);
            };
            refuse_unnamed_user(parts, &unit)?;
            Ok(Some(Self::new(unit, parts.extensions.get())))
        };
        AppRequest::as_user(parts, find).await?
    }
}

impl<S: Sync> FromRequestParts<S> for Handles {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let handles =
            <Self as OptionalFromRequestParts<S>>::from_request_parts(parts, state).await?;
        handles.ok_or_else(|| Error::missing_layer("`Handles`", ADD_ENDPOINT))
    }
}

impl<S: Sync> FromRequestParts<S> for Preview {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let unit = call(parts).and_then(|call| call.unit.get());
        Ok(Self(unit.is_some_and(|unit| unit.is_preview())))
    }
}

impl<S: Sync> FromRequestParts<S> for ClientAddress {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        Self::find(&parts.extensions).ok_or_else(|| {
            Error::missing_layer(
                "`ClientAddress`",
                "serve with `into_make_service_with_connect_info::<SocketAddr>()`",
            )
        })
    }
}

impl<S: Sync, T: Transaction> FromRequestParts<S> for OpenTransaction<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        if let Some(call) = call(parts) {
            call.begin_transaction().await;
        }
        let unit = AppRequest::as_user(parts, |parts| unit(parts).cloned()).await?;
        if let Some(unit) = &unit {
            if let Some(request) = AppRequest::of(parts) {
                request.prepare_to_begin(unit).await?;
            }
            unit.take_transaction().await?;
        }
        let unit = unit.filter(|unit| unit.is_transactional());
        let unit = unit.ok_or_else(|| {
            Error::missing_layer(
                "a transaction",
                "add `.layer(TxLayer::new(store))` to the app",
            )
        })?;
        Self::of(unit.lend_transaction()?)
    }
}

impl<S: Sync, T: Serialize + DeserializeOwned> FromRequestParts<S> for Checkpoint<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        let missing = || Error::missing_layer("`Checkpoint`", "call `resumable` on the tool");
        call(parts).and_then(Self::of).ok_or_else(missing)?
    }
}
