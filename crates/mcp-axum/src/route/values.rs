//! The values of one call: its arguments, and what is fixed for its caller.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use http::StatusCode;
use serde_json::Value;

use super::fixed::{Fixed, FromCaller};
use super::parameter::text;
use crate::auth::Principal;
use crate::auth::secret_names::is_secret_field;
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
    pub(super) fixed: &'a FixedValues<'a>,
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
            ValueSource::Fixed(fix) => Ok(Some(Cow::Owned(self.fixed.require(name, fix)?))),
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
            ValueSource::Fixed(fix) => self.fixed.require(name, fix).map(Some),
        }
    }
}

/// The fixed values of one request. Each function runs once, so that what is withheld from the
/// reply is what was sent, even if it gives a new value each time.
pub(super) struct FixedValues<'a> {
    who: Option<&'a Principal>,
    made: RefCell<Vec<(FromCaller, Option<Value>)>>,
}

impl<'a> FixedValues<'a> {
    pub(super) fn new(who: Option<&'a Principal>) -> Self {
        Self {
            who,
            made: RefCell::default(),
        }
    }

    pub(super) fn get(&self, fix: &FromCaller) -> Option<Value> {
        let mut made = self.made.borrow_mut();
        if let Some((_, value)) = made.iter().find(|(known, _)| Arc::ptr_eq(known, fix)) {
            return value.clone();
        }
        let value = fix(self.who).filter(|value| !value.is_null());
        made.push((fix.clone(), value.clone()));
        value
    }

    #[inline(never)]
    pub(super) fn require(&self, name: &str, fix: &FromCaller) -> Result<Value, Error> {
        self.get(fix).ok_or_else(|| match self.who {
            None => Error::unauthenticated(&[]),
            Some(_) => Error::readable(
                StatusCode::FORBIDDEN,
                format!("This tool needs a caller who has a `{name}`."),
            ),
        })
    }

    /// The values that were made for those of `all` that are named as secrets.
    pub(super) fn into_secrets(self, all: &[Fixed]) -> Vec<String> {
        let is_secret = |fix| {
            all.iter()
                .any(|it| Arc::ptr_eq(&it.value, fix) && is_secret_field(&it.name))
        };
        let made = self.made.into_inner();
        let secret = made.iter().filter(|(fix, _)| is_secret(fix));
        secret
            .filter_map(|(_, value)| Some(text(value.as_ref()?).into_owned()))
            .collect()
    }
}

pub(super) fn invalid(name: &str, problem: &str) -> Error {
    Error::invalid_arguments(format_args!("`{name}` {problem}"))
}
