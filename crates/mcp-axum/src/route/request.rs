//! From a call's arguments to a route's request.

use std::borrow::Cow;
use std::mem::replace;

use axum::extract::Request;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, StatusCode, Uri};
use serde::Serializer as _;
use serde_json::{Serializer, Value};

use super::arguments::{Plan, Source};
use super::declaration::Fix;
use super::guarded::is_query_credential;
use super::parameter::{self, Parameter, Place, encoded};
use super::template;
use crate::auth::Principal;
use crate::error::Error;

struct Given<'a> {
    arguments: Value,
    who: Option<&'a Principal>,
}

impl Given<'_> {
    /// A parameter's value. `null` is none.
    fn get(&self, name: &str, source: &Source) -> Result<Option<Cow<'_, Value>>, Error> {
        let value = match source {
            Source::Argument(key) => self.arguments.get(key).map(Cow::Borrowed),
            Source::Fixed(fix) => Some(Cow::Owned(self.fixed(name, fix)?)),
        };
        Ok(value.filter(|value| !value.is_null()))
    }

    fn take(&mut self, name: &str, source: &Source) -> Result<Option<Value>, Error> {
        match source {
            Source::Argument(key) => Ok(self.arguments.get_mut(key).map(Value::take)),
            Source::Fixed(fix) => self.fixed(name, fix).map(Some),
        }
    }

    fn fixed(&self, name: &str, fix: &Fix) -> Result<Value, Error> {
        match (fix(self.who).filter(|value| !value.is_null()), self.who) {
            (Some(value), _) => Ok(value),
            (None, None) => Err(Error::unauthenticated(&[])),
            (None, Some(_)) => Err(Error::readable(
                StatusCode::FORBIDDEN,
                format!("This tool needs a caller who has a `{name}`."),
            )),
        }
    }
}

fn invalid(name: &str, problem: &str) -> Error {
    Error::invalid_arguments(format_args!("`{name}` {problem}"))
}

impl Plan {
    pub(super) fn request(
        &self,
        arguments: Value,
        who: Option<&Principal>,
    ) -> Result<Request, Error> {
        let mut given = Given { arguments, who };
        let mut request = Request::default();
        *request.uri_mut() = self.uri(&given)?;
        for (parameter, source) in self.placed(Place::Header) {
            if let Some(value) = given.get(&parameter.name, source)? {
                request.headers_mut().extend([header(parameter, &value)?]);
            }
        }
        *request.method_mut() = self.method.clone();
        let accepted = const { HeaderValue::from_static("application/json, */*;q=0.8") };
        request.headers_mut().insert(ACCEPT, accepted);
        if let Some((media_type, bytes)) = self.body(&mut given)? {
            let headers = request.headers_mut();
            headers.insert(CONTENT_TYPE, media_type);
            headers.insert(CONTENT_LENGTH, bytes.len().into());
            *request.body_mut() = bytes.into();
        }
        Ok(request)
    }

    fn placed(&self, place: Place) -> impl Iterator<Item = &(Parameter, Source)> {
        let parameters = self.parameters.iter();
        parameters.filter(move |(parameter, _)| parameter.place == place)
    }

    fn uri(&self, given: &Given<'_>) -> Result<Uri, Error> {
        let mut uri = template::fill(&self.path.0, |path, variable| {
            self.write_segments(path, variable, given)
        })?;
        let mut joint = "?";
        if !self.constant_query.is_empty() {
            uri.extend([replace(&mut joint, "&"), &self.constant_query]);
        }
        let mut write = |name: &str, value: &str| {
            uri.extend([replace(&mut joint, "&"), &encoded(name), "=", value]);
        };
        for (parameter, source) in self.placed(Place::Query) {
            let Some(value) = given.get(&parameter.name, source)? else {
                continue;
            };
            match parameter.scalar(&value) {
                Some(text) => write(&parameter.name, &encoded(&text)),
                None => (self.pairs(parameter, &value)?.iter())
                    .for_each(|(name, value)| write(name, value)),
            }
        }
        uri.try_into().map_err(|_| {
            Error::invalid_arguments("the path and query are longer than a URL can be")
        })
    }

    /// One segment, or for `{*name}` several.
    fn write_segments(
        &self,
        path: &mut String,
        variable: &str,
        given: &Given<'_>,
    ) -> Result<(), Error> {
        let name = variable.trim_start_matches('*');
        let missing = || invalid(name, "is required");
        let mut variables = self.placed(Place::Path);
        let found = variables.find(|(parameter, _)| parameter.name == name);
        let (parameter, source) = found.ok_or_else(missing)?;
        let value = given.get(name, source)?.ok_or_else(missing)?;
        let mut text = parameter.inline(&value, encoded);
        // A server or proxy that tidies paths would take these out, and reach another route.
        let is_tidied = |segment: &str| matches!(segment, "" | "." | "..");
        let is_unfit = match name == variable {
            true => is_tidied(&text),
            false => {
                text = text.replace("%2F", "/").into();
                text.split('/').any(is_tidied)
            }
        };
        if is_unfit {
            return Err(invalid(name, "cannot be empty, `.` or `..`"));
        }
        path.push_str(&text);
        Ok(())
    }

    /// The members of an exploded object are pairs of their own, and could pose as others.
    fn pairs(&self, parameter: &Parameter, value: &Value) -> Result<Vec<(String, String)>, Error> {
        parameter::check_spread(&parameter.name, value)?;
        let pairs = parameter.pairs(value);
        let is_taken = |name: &String| {
            *name != parameter.name
                && (self.query_names.contains(name) || is_query_credential(name))
        };
        match pairs.iter().find(|(name, _)| is_taken(name)) {
            Some((name, _)) => Err(invalid(
                &parameter.name,
                &format!("cannot hold `{name}`, which is another parameter"),
            )),
            None => Ok(pairs),
        }
    }

    fn body(&self, given: &mut Given<'_>) -> Result<Option<(HeaderValue, Vec<u8>)>, Error> {
        let Some(body) = &self.body else {
            return Ok(None);
        };
        let mut fields = Vec::with_capacity(self.fields.len());
        for (name, source) in &self.fields {
            fields.extend(given.take(name, source)?.map(|value| (name, value)));
        }
        let whole = self.whole_body.and_then(|key| given.arguments.get_mut(key));
        let owned = |(name, value): (&String, Value)| (name.clone(), value);
        let value = match (whole.map(Value::take), &self.json_type) {
            (Some(Value::Object(mut members)), _) => {
                members.extend(fields.into_iter().map(owned));
                members.into()
            }
            (Some(Value::Null) | None, _) if fields.is_empty() && !body.required => {
                return Ok(None);
            }
            (Some(other), _) => other,
            // The usual body needs no map in between.
            (None, Some(media_type)) => {
                let mut json = Serializer::new(Vec::with_capacity(128));
                json.collect_map(fields).map_err(Error::internal)?;
                return Ok(Some((media_type.clone(), json.into_inner())));
            }
            (None, None) => fields.into_iter().map(owned).collect(),
        };
        let file_name = |field: &str| {
            let (_, key) = self.file_names.iter().find(|(name, _)| name == field)?;
            given.arguments[key].as_str()
        };
        let (media_type, bytes) = body.write(&value, file_name)?;
        Ok(Some((
            media_type.try_into().map_err(Error::internal)?,
            bytes,
        )))
    }
}

fn header(parameter: &Parameter, value: &Value) -> Result<(HeaderName, HeaderValue), Error> {
    let text = parameter.inline(value, |text| Cow::Borrowed(text));
    let value = HeaderValue::try_from(&*text).map_err(|_| {
        invalid(
            &parameter.name,
            "cannot hold a line break or control character",
        )
    })?;
    Ok((parameter.name.parse().map_err(Error::internal)?, value))
}
