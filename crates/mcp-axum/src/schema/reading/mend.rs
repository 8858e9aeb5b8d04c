//! The repairs. Each touches only a value or a name that the schema surely does not have.

use std::cell::Cell;

use mcp_axum_protocol::{nests_deeper_than, weigh};
use serde_json::Value;

use super::{Aliases, Origin, Reader};
use crate::schema::outline::{ANYTHING, Others};
use crate::schema::spelling::fold;
use crate::schema::{Node, coerce, parse};

pub(super) struct Mender<'a> {
    reader: &'a Reader,
    aliases: &'a Aliases,
    /// Without it, only aliases are renamed.
    repairs: bool,
    /// The memory that JSON inside strings may still take.
    room: &'a Cell<usize>,
    pub(super) repaired: bool,
    pub(super) resolved_alias: bool,
}

impl<'a> Mender<'a> {
    pub(super) fn new(
        reader: &'a Reader,
        aliases: &'a Aliases,
        repairs: bool,
        room: &'a Cell<usize>,
    ) -> Self {
        Self {
            reader,
            aliases,
            repairs,
            room,
            repaired: false,
            resolved_alias: false,
        }
    }

    /// `value` may nest `depth` deep.
    pub(super) fn mend(&mut self, forms: &[usize], value: &mut Value, depth: usize) {
        if forms.contains(&ANYTHING) {
            return;
        }
        let outline = &self.reader.outline;
        if let Value::String(text) = &*value
            && self.repairs
            && !outline.each(forms).any(|form| form.allows(value))
            && let Some(meant) = self.meaning_of_text(forms, text, depth)
        {
            *value = meant;
            self.repaired = true;
        }
        let depth = depth.saturating_sub(1);
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.mend(&outline.of_item(forms, index), item, depth);
                }
            }
            Value::Object(object) => {
                let forms = outline.meant_by(forms, object);
                self.rename(&forms, object);
                object.retain(|key, member| self.mend_member(&forms, key, member, depth));
            }
            _ => {}
        }
    }

    /// A choice in another spelling, or a value of another type that was sent as a string.
    fn meaning_of_text(&self, forms: &[usize], text: &str, depth: usize) -> Option<Value> {
        let forms = self.reader.outline.each(forms);
        let choices = forms.clone().flat_map(|form| form.choices.iter().flatten());
        let folded = choices.clone().next().map(|_| fold(text));
        let mut alike =
            choices.filter(|choice| choice.is_string() && choice.as_str().map(fold) == folded);
        let decoded = decode(text.trim(), depth, self.room);
        let decoded = decoded.filter(|value| !(self.reader.is_for_writes && value.is_null()));
        let decoded = decoded.filter(|value| forms.clone().any(|form| form.allows(value)));
        match (alike.next(), decoded) {
            (Some(choice), None) => alike.all(|other| other == choice).then(|| choice.clone()),
            (None, decoded) => decoded,
            (Some(_), Some(_)) => None,
        }
    }

    fn rename(&mut self, forms: &[usize], object: &mut Node) {
        let reader = self.reader;
        let strays = object.keys().filter(|key| !reader.declares(forms, key));
        let renames = strays.filter_map(|key| match self.aliases.find(forms, key) {
            Some(field) => Some((key.clone(), field?, true)),
            None if self.repairs => match reader.other_spellings(forms, object, key)[..] {
                [name] => Some((key.clone(), name, false)),
                _ => None,
            },
            None => None,
        });
        for (key, name, is_alias) in renames.collect::<Vec<_>>() {
            // Two values for one name are left for the survey to report.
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
    fn mend_member(
        &mut self,
        parent: &[usize],
        key: &str,
        value: &mut Value,
        depth: usize,
    ) -> bool {
        let Reader {
            outline,
            origin,
            is_for_writes,
            ..
        } = self.reader;
        let (forms, is_derived) = (outline.of_member(parent, key), *origin == Origin::Derived);
        let is_void = |value: &Value| {
            let mut forms = outline.each(&forms);
            (value.is_null() || (!is_for_writes && is_stand_in(value)))
                && !forms.any(|form| form.allows_stand_in(value, is_derived))
        };
        let mut properties = outline
            .each(parent)
            .filter_map(|form| form.properties.get(key));
        let may_go = self.repairs
            && is_void(value)
            && self.reader.declares(parent, key)
            && properties.all(|property| !property.required);
        self.mend(&forms, value, depth);
        // `None` may have turned out to be a choice, and `"null"` a null that clears the field.
        let goes = may_go && (is_void(value) || (is_derived && value.is_null()));
        self.repaired |= goes;
        !goes
    }
}

impl Reader {
    pub(super) fn declares(&self, forms: &[usize], key: &str) -> bool {
        let mut forms = self.outline.each(forms);
        forms.any(|form| form.properties.contains_key(key))
    }

    /// The names that `key` may be another spelling of. A key that a map takes is its own name,
    /// unless the object cannot do without the other.
    pub(super) fn other_spellings(&self, forms: &[usize], object: &Node, key: &str) -> Vec<&str> {
        let forms = self.outline.each(forms);
        let is_taken = (forms.clone()).any(|form| matches!(form.others, Others::Taken(_)));
        let is_lacked = |name: &String| {
            let mut properties = forms.clone().map(|form| form.properties.get(name));
            !object.contains_key(name) && properties.all(|it| it.is_some_and(|it| it.required))
        };
        let folded = fold(key);
        let mut names: Vec<_> = (forms.clone().flat_map(|form| &form.properties))
            .filter(|(name, it)| it.folded == folded && (!is_taken || is_lacked(name)))
            .map(|(name, _)| name.as_str())
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// What models send for an argument that they do not mean to give.
fn is_stand_in(value: &Value) -> bool {
    const WORDS: [&str; 6] = ["", "null", "none", "nil", "undefined", "n/a"];
    match value {
        Value::Null => true,
        Value::String(text) => (WORDS.iter()).any(|word| word.eq_ignore_ascii_case(text.trim())),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn decode(text: &str, depth: usize, room: &Cell<usize>) -> Option<Value> {
    match text.as_bytes().first()? {
        b'[' | b'{' if nests_deeper_than(text.as_bytes(), depth) => None,
        b'[' | b'{' => {
            room.set(room.get() - weigh(text.as_bytes(), room.get())?);
            parse::parse(text).ok()
        }
        _ if text.eq_ignore_ascii_case("null") => Some(Value::Null),
        _ => coerce::scalar(text),
    }
}
