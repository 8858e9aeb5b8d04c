//! Keeps or leaves out fields of JSON, by dotted paths that pass through lists.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::json_text;

/// A path without the marks for the root and for lists that people add, as in `$.items[].id`.
pub(crate) fn clean_path(path: &str) -> String {
    let path = path.replace("[]", "").replace("[*]", "");
    let path = path.trim();
    path.strip_prefix("$.")
        .unwrap_or(path)
        .trim_matches('.')
        .to_owned()
}

/// What is left of `path` inside the member `name`, which may itself have dots. `*` is any member.
pub(crate) fn rest_of<'p>(path: &'p str, name: &str) -> Option<&'p str> {
    let after = |start| match path.strip_prefix(start)? {
        "" => Some(""),
        rest => rest.strip_prefix('.'),
    };
    after(name).or_else(|| after("*"))
}

/// The paths that apply to one value.
pub(crate) struct Selection<'p> {
    /// `None` keeps every field.
    picked: Option<Vec<&'p str>>,
    omitted: Vec<&'p str>,
}

impl<'p> Selection<'p> {
    pub(crate) fn new(picked: Option<&'p [String]>, omitted: &'p [String]) -> Self {
        let borrowed = |paths: &'p [String]| paths.iter().map(String::as_str).collect();
        Self {
            picked: picked.map(borrowed),
            omitted: borrowed(omitted),
        }
    }

    pub(crate) fn keeps_all(&self) -> bool {
        self.picked.is_none() && self.omitted.is_empty()
    }

    /// What applies inside a member, or `None` if that is left out.
    pub(crate) fn member(&self, name: &str) -> Option<Self> {
        // `None` if a path ends at the member.
        let inside = |paths: &[&'p str]| {
            let mut inside = Vec::new();
            for rest in paths.iter().filter_map(|path| rest_of(path, name)) {
                inside.push(Some(rest).filter(|rest| !rest.is_empty())?);
            }
            Some(inside)
        };
        let omitted = inside(&self.omitted)?;
        let picked = self.picked.as_deref().and_then(inside);
        picked
            .as_ref()
            .is_none_or(|paths| !paths.is_empty())
            .then_some(Self { picked, omitted })
    }

    /// What is kept of each JSON value in a row of them. A value that has no fields is kept.
    pub(crate) fn apply(&self, json: &str) -> serde_json::Result<Vec<String>> {
        let (mut reader, mut values) = (Deserializer::from_str(json), Vec::new());
        let mut copy = Copier {
            json,
            read: 0,
            kept: String::new(),
        };
        while copy.next_mark().is_some() {
            Selected(self, &mut copy).deserialize(&mut reader)?;
            values.push(std::mem::take(&mut copy.kept));
        }
        // serde reads `2024-10-15` as three numbers.
        let is_bare = |value: &String| !value.starts_with(['{', '[', '"']);
        if values.len() > json.split_whitespace().take(values.len()).count()
            && values.iter().any(is_bare)
        {
            return Err(serde::de::Error::custom("it is not JSON"));
        }
        reader.end().map(|()| values)
    }
}

/// Follows serde through the text, since serde cannot say what kind a value is and then still give
/// it as it was written.
struct Copier<'j> {
    json: &'j str,
    /// The end of the last name, whole value or opening bracket.
    read: usize,
    kept: String,
}

impl<'j> Copier<'j> {
    /// The first byte of the next value.
    fn next_mark(&mut self) -> Option<u8> {
        let rest = &self.json.as_bytes()[self.read..];
        let is_between = |byte: &u8| byte.is_ascii_whitespace() || b",:]}".contains(byte);
        self.read += rest.iter().position(|byte| !is_between(byte))?;
        Some(self.json.as_bytes()[self.read])
    }

    fn pass(&mut self, text: &'j RawValue) -> &'j str {
        self.read = json_text::place(text.get(), self.json).end;
        text.get()
    }

    /// Each entry has a comma after it.
    fn close(&mut self, bracket: char) {
        self.kept.truncate(self.kept.trim_end_matches(',').len());
        self.kept.push(bracket);
    }
}

/// Copies what a selection keeps of the next value, which is read once however deep it is.
struct Selected<'a, 'j>(&'a Selection<'a>, &'a mut Copier<'j>);

impl<'j> DeserializeSeed<'j> for Selected<'_, 'j> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'j>>(self, reader: D) -> Result<(), D::Error> {
        let Self(selection, copy) = self;
        if !selection.keeps_all()
            && let Some(bracket @ (b'[' | b'{')) = copy.next_mark()
        {
            copy.read += 1;
            copy.kept.push(bracket.into());
            return reader.deserialize_any(Self(selection, copy));
        }
        let whole = copy.pass(Deserialize::deserialize(reader)?);
        copy.kept.push_str(whole);
        Ok(())
    }
}

impl<'j> Visitor<'j> for Selected<'_, 'j> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'j>>(self, mut items: A) -> Result<(), A::Error> {
        let Self(selection, copy) = self;
        while items
            .next_element_seed(Selected(selection, copy))?
            .is_some()
        {
            copy.kept.push(',');
        }
        copy.close(']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'j>>(self, mut members: A) -> Result<(), A::Error> {
        let Self(selection, copy) = self;
        while let Some(name) = members.next_key()? {
            let quoted = copy.pass(name);
            let Some(inside) = selection.member(&json_text::name(quoted)) else {
                copy.pass(members.next_value()?);
                continue;
            };
            copy.kept.push_str(quoted);
            copy.kept.push(':');
            members.next_value_seed(Selected(&inside, copy))?;
            copy.kept.push(',');
        }
        copy.close('}');
        Ok(())
    }
}
