//! The repairs. Each touches only a value or a name that the schema surely does not have.

use mcp_axum_protocol::{nests_deeper_than, weigh};
use serde_json::Value;

use super::{Aliases, ArgumentReader, SchemaSource, Sent};
use crate::schema::outline::{ANYTHING, Others, Shape};
use crate::schema::spelling::fold;
use crate::schema::{Node, coerce, parse};

pub(super) struct Repairer<'a> {
    reader: &'a ArgumentReader,
    aliases: &'a Aliases,
    /// Without it, only aliases are renamed.
    repairs: bool,
    sent: &'a Sent<'a>,
    pub(super) repaired: bool,
    pub(super) resolved_alias: bool,
}

impl<'a> Repairer<'a> {
    pub(super) fn new(
        reader: &'a ArgumentReader,
        aliases: &'a Aliases,
        repairs: bool,
        sent: &'a Sent<'a>,
    ) -> Self {
        Self {
            reader,
            aliases,
            repairs,
            sent,
            repaired: false,
            resolved_alias: false,
        }
    }

    /// `value` may nest `depth` deep.
    pub(super) fn repair(&mut self, shapes: &[usize], value: &mut Value, depth: usize) {
        if shapes.contains(&ANYTHING) {
            return;
        }
        let outline = &self.reader.outline;
        if self.repairs
            && !self.allows(shapes, value)
            && let Some(meant) = self.meaning(shapes, value, depth)
        {
            *value = meant;
            self.repaired = true;
        }
        let depth = depth.saturating_sub(1);
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.repair(&outline.of_item(shapes, index), item, depth);
                }
            }
            Value::Object(object) => {
                let shapes = outline.meant_by(shapes, object);
                self.rename(&shapes, object);
                object.retain(|key, member| self.repair_member(&shapes, key, member, depth));
            }
            _ => {}
        }
    }

    fn allows(&self, shapes: &[usize], value: &Value) -> bool {
        self.reader
            .outline
            .each(shapes)
            .any(|shape| shape.allows(value))
    }

    /// What a value that `shapes` do not allow stands for.
    fn meaning(&self, shapes: &[usize], value: &Value, depth: usize) -> Option<Value> {
        let text = || Value::from(value.to_string());
        match value {
            Value::String(text) => self.meaning_of_text(shapes, text, depth),
            Value::Number(number) if self.sent.is_exact_integer(number) => {
                Some(text()).filter(|text| self.allows(shapes, text))
            }
            // For free text, `true` is more likely a misreading of the argument than a word.
            Value::Bool(_) => Some(text()).filter(|text| {
                (self.reader.outline.each(shapes)).any(|it| it.choices.is_some() && it.allows(text))
            }),
            _ => None,
        }
    }

    /// Puts a lone item in the list that a member should be. Inside a list that is not done, since
    /// `[1, 2]` could be one row or two.
    fn wrap_in_list(&mut self, shapes: &[usize], value: &mut Value, depth: usize) {
        let outline = &self.reader.outline;
        let is_other = value.is_array() || self.allows(shapes, value);
        if is_other || outline.each(shapes).any(Shape::is_tuple) {
            return;
        }
        let items = outline.of_item(shapes, 0);
        // `"none"` stands for no value, unless it is one of the choices.
        let is_choice = |text: &str| {
            let choices = outline
                .each(&items)
                .flat_map(|it| it.choices.iter().flatten());
            choices
                .filter_map(Value::as_str)
                .any(|it| it.eq_ignore_ascii_case(text.trim()))
        };
        if is_placeholder(value) && !value.as_str().is_some_and(is_choice) {
            return;
        }
        // Free text could be a list that was written badly.
        let is_free = |it: &Shape| it.choices.is_none() && it.allows(value);
        let may_be_several =
            |text: &str| text.trim_start().starts_with('[') || text.contains([',', '\n']);
        if value.as_str().is_some_and(may_be_several) && outline.each(&items).any(is_free) {
            return;
        }
        let Some(depth) = depth
            .checked_sub(1)
            .filter(|depth| nests_within(value, *depth))
        else {
            return;
        };
        let item = match self.allows(&items, value) {
            true => Some(value.take()),
            false => self.meaning(&items, value, depth),
        };
        if let Some(mut item) = item {
            self.repair(&items, &mut item, depth);
            *value = Value::Array(vec![item]);
            self.repaired = true;
        }
    }

    /// A choice in another spelling, or a value of another type that was sent as a string.
    fn meaning_of_text(&self, shapes: &[usize], text: &str, depth: usize) -> Option<Value> {
        let shapes = self.reader.outline.each(shapes);
        let choices = shapes
            .clone()
            .flat_map(|shape| shape.choices.iter().flatten());
        let folded = choices.clone().next().map(|_| fold(text));
        let mut alike =
            choices.filter(|choice| choice.is_string() && choice.as_str().map(fold) == folded);
        let decoded = decode(text.trim(), depth, self.sent);
        let decoded = decoded.filter(|value| !(self.reader.is_for_writes && value.is_null()));
        let decoded = decoded.filter(|value| shapes.clone().any(|shape| shape.allows(value)));
        match (alike.next(), decoded) {
            (Some(choice), None) => alike.all(|other| other == choice).then(|| choice.clone()),
            (None, decoded) => decoded,
            (Some(_), Some(_)) => None,
        }
    }

    fn rename(&mut self, shapes: &[usize], object: &mut Node) {
        let reader = self.reader;
        let unknown_keys = object.keys().filter(|key| !reader.declares(shapes, key));
        let renames = unknown_keys.filter_map(|key| match self.aliases.find(shapes, key) {
            Some(field) => Some((key.clone(), field?, true)),
            None if self.repairs => match reader.other_spellings(shapes, object, key)[..] {
                [name] => Some((key.clone(), name, false)),
                _ => None,
            },
            None => None,
        });
        for (key, name, is_alias) in renames.collect::<Vec<_>>() {
            // Two values for one name are left for the check of unknown fields to report.
            if !object.contains_key(name)
                && let Some(member) = object.remove(&key)
            {
                object.insert(name.to_owned(), member);
                self.resolved_alias |= is_alias;
                self.repaired |= !is_alias;
            }
        }
    }

    /// Says whether the member stays.
    fn repair_member(
        &mut self,
        parent: &[usize],
        key: &str,
        value: &mut Value,
        depth: usize,
    ) -> bool {
        let ArgumentReader {
            outline,
            source,
            is_for_writes,
            ..
        } = self.reader;
        let (shapes, is_derived) = (
            outline.of_member(parent, key),
            *source == SchemaSource::Derived,
        );
        let is_placeholder_here = |value: &Value| {
            let mut shapes = outline.each(&shapes);
            (value.is_null() || (!is_for_writes && is_placeholder(value)))
                && !shapes.any(|shape| shape.allows_placeholder(value, is_derived))
        };
        let mut properties = outline
            .each(parent)
            .filter_map(|shape| shape.properties.get(key));
        let may_drop = self.repairs
            && is_placeholder_here(value)
            && self.reader.declares(parent, key)
            && properties.all(|property| !property.required);
        self.repair(&shapes, value, depth);
        if self.repairs {
            self.wrap_in_list(&shapes, value, depth);
        }
        // `None` may have turned out to be a choice, and `"null"` a null that clears the field.
        let is_dropped =
            may_drop && (is_placeholder_here(value) || (is_derived && value.is_null()));
        self.repaired |= is_dropped;
        !is_dropped
    }
}

impl ArgumentReader {
    pub(super) fn declares(&self, shapes: &[usize], key: &str) -> bool {
        let mut shapes = self.outline.each(shapes);
        shapes.any(|shape| shape.properties.contains_key(key))
    }

    /// The names that `key` may be another spelling of. A key that a map takes is its own name,
    /// unless the object cannot do without the other.
    pub(super) fn other_spellings(&self, shapes: &[usize], object: &Node, key: &str) -> Vec<&str> {
        let shapes = self.outline.each(shapes);
        let is_taken = (shapes.clone()).any(|shape| matches!(shape.others, Others::Taken(_)));
        let is_missing = |name: &String| {
            let mut properties = shapes.clone().map(|shape| shape.properties.get(name));
            !object.contains_key(name) && properties.all(|it| it.is_some_and(|it| it.required))
        };
        let folded = fold(key);
        let mut names: Vec<_> = (shapes.clone().flat_map(|shape| &shape.properties))
            .filter(|(name, it)| it.folded == folded && (!is_taken || is_missing(name)))
            .map(|(name, _)| name.as_str())
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// What models send for an argument that they do not mean to give.
fn is_placeholder(value: &Value) -> bool {
    const WORDS: [&str; 6] = ["", "null", "none", "nil", "undefined", "n/a"];
    match value {
        Value::Null => true,
        Value::String(text) => (WORDS.iter()).any(|word| word.eq_ignore_ascii_case(text.trim())),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn nests_within(value: &Value, depth: usize) -> bool {
    let fits = |inner| nests_within(inner, depth - 1);
    match value {
        Value::Array(items) => depth > 0 && items.iter().all(fits),
        Value::Object(members) => depth > 0 && members.values().all(fits),
        _ => true,
    }
}

fn decode(text: &str, depth: usize, sent: &Sent<'_>) -> Option<Value> {
    let room = &sent.room;
    match text.as_bytes().first()? {
        b'[' | b'{' if nests_deeper_than(text.as_bytes(), depth) => None,
        b'[' | b'{' => {
            room.set(room.get() - weigh(text.as_bytes(), room.get())?);
            sent.add_decoded(text);
            parse::parse(text).ok()
        }
        _ if text.eq_ignore_ascii_case("null") => Some(Value::Null),
        _ => coerce::scalar(text),
    }
}
