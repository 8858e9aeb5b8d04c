//! Keeps or leaves out fields of JSON, by dotted paths that pass through lists.

use serde::de::Error as _;

use super::json_text;

/// Each level reads its values again.
const DEEPEST: usize = 128;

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

    /// Appends what is kept of one JSON value. A value that has no fields is kept.
    pub(crate) fn write(&self, json: &str, kept: &mut String) -> serde_json::Result<()> {
        self.write_at(json, kept, 0)
    }

    fn write_at(&self, json: &str, kept: &mut String, depth: usize) -> serde_json::Result<()> {
        let start = kept.len() + 1;
        let separate = |kept: &mut String| kept.extend((kept.len() > start).then_some(','));
        match json.as_bytes().first().filter(|_| !self.keeps_all()) {
            Some(b'[' | b'{') if depth == DEEPEST => {
                return Err(serde_json::Error::custom("it is nested too deeply"));
            }
            Some(b'[') => {
                kept.push('[');
                for item in json_text::items(json)? {
                    separate(kept);
                    self.write_at(item, kept, depth + 1)?;
                }
                kept.push(']');
            }
            Some(b'{') => {
                kept.push('{');
                for (quoted, value) in json_text::members(json)? {
                    if let Some(inside) = self.member(&json_text::name(quoted)) {
                        separate(kept);
                        kept.push_str(quoted);
                        kept.push(':');
                        inside.write_at(value, kept, depth + 1)?;
                    }
                }
                kept.push('}');
            }
            _ => kept.push_str(json),
        }
        Ok(())
    }
}
