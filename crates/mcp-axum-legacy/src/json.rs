use std::collections::BTreeMap;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

/// A JSON object whose members stay text until they are edited, so that whatever passes through
/// keeps its digits and its order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Object(BTreeMap<String, Box<RawValue>>);

pub(crate) fn raw(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("the library's own values serialize")
}

pub(crate) fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the library's own values serialize")
}

impl Object {
    pub(crate) fn parse(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    /// The member, if it is there and is a `T`.
    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?).ok()
    }

    pub(crate) fn raw(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|member| member.get())
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(crate) fn is(&self, key: &str, text: &str) -> bool {
        self.get::<String>(key).is_some_and(|member| member == text)
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    pub(crate) fn set(&mut self, key: &str, value: impl Serialize) {
        self.0.insert(key.to_owned(), raw(&value));
    }

    pub(crate) fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.set(key, value);
        self
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Box<RawValue>> {
        self.0.remove(key)
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.0.retain(|key, _| keep(key));
    }

    /// Edits the member if it is an object, or each of its items if it is a list of objects.
    pub(crate) fn edit(&mut self, key: &str, mut edit: impl FnMut(&mut Self)) {
        if let Some(mut member) = self.get::<Self>(key) {
            edit(&mut member);
            self.set(key, member);
        } else if let Some(mut items) = self.get::<Vec<Self>>(key) {
            items.iter_mut().for_each(edit);
            self.set(key, items);
        }
    }
}

/// A JSON-RPC message with no members yet but its version.
pub(crate) fn message() -> Object {
    Object::default().with("jsonrpc", "2.0")
}

pub(crate) fn notification(method: &str, params: impl Serialize) -> String {
    text(&message().with("method", method).with("params", params))
}

/// The reply whose body is this JSON.
pub(crate) fn response(body: Bytes) -> Response {
    let media = HeaderValue::from_static("application/json");
    ([(CONTENT_TYPE, media)], body).into_response()
}
