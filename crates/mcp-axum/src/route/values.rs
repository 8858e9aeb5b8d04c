//! The values of one call: its arguments, and what is fixed for its caller.

use std::borrow::Cow;

use http::StatusCode;
use serde_json::Value;

use super::fixed::FromCaller;
use crate::auth::Principal;
use crate::error::Error;

/// Where a value of the request comes from.
#[derive(Clone)]
pub(super) enum ValueSource {
    /// The argument with this key.
    Argument(String),
    Fixed(FromCaller),
}

pub(super) struct CallValues<'a> {
    pub(super) arguments: &'a mut Value,
    pub(super) who: Option<&'a Principal>,
}

impl CallValues<'_> {
    #[inline(never)]
    pub(super) fn field(
        &self,
        name: &str,
        source: &ValueSource,
    ) -> Result<Option<Cow<'_, Value>>, Error> {
        match source {
            ValueSource::Argument(key) => Ok(self.arguments.get(key).map(Cow::Borrowed)),
            ValueSource::Fixed(fix) => Ok(Some(Cow::Owned(fixed_value(name, fix, self.who)?))),
        }
    }

    /// For a parameter, `null` is none.
    pub(super) fn parameter(
        &self,
        name: &str,
        source: &ValueSource,
    ) -> Result<Option<Cow<'_, Value>>, Error> {
        Ok(self.field(name, source)?.filter(|value| !value.is_null()))
    }

    pub(super) fn take(
        &mut self,
        name: &str,
        source: &ValueSource,
    ) -> Result<Option<Value>, Error> {
        match source {
            ValueSource::Argument(key) => Ok(self.arguments.get_mut(key).map(Value::take)),
            ValueSource::Fixed(fix) => fixed_value(name, fix, self.who).map(Some),
        }
    }
}

#[inline(never)]
pub(super) fn fixed_value(
    name: &str,
    fix: &FromCaller,
    who: Option<&Principal>,
) -> Result<Value, Error> {
    match (fix(who).filter(|value| !value.is_null()), who) {
        (Some(value), _) => Ok(value),
        (None, None) => Err(Error::unauthenticated(&[])),
        (None, Some(_)) => Err(Error::readable(
            StatusCode::FORBIDDEN,
            format!("This tool needs a caller who has a `{name}`."),
        )),
    }
}

pub(super) fn invalid(name: &str, problem: &str) -> Error {
    Error::invalid_arguments(format_args!("`{name}` {problem}"))
}
