//! Finds out which unknown keys are a `serde(alias)`, and of which field.
//!
//! A schema does not list aliases, and serde does not show them for flattened structs or tagged
//! enums. But a derived `Deserialize` always refuses a field that it gets twice, and does not mind
//! an unknown key twice. So the type is given the arguments with their unknown keys doubled.

use std::collections::{HashMap, HashSet};
use std::ptr;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use super::ArgumentReader;
use crate::schema::Node;
use crate::schema::outline::{Others, Shape, Shapes};

/// A call may use up either allowance, whichever is larger.
const MOST_TRIALS: usize = 40;
const MOST_TRIAL_BYTES: usize = 16 << 20;

/// Reads JSON as a handler's type, and gives the error if there is one.
pub(crate) type Trial = fn(&[u8]) -> Option<String>;

pub(crate) fn trial<T: DeserializeOwned>(json: &[u8]) -> Option<String> {
    let error = serde_json::from_slice::<T>(json).err()?.to_string();
    // Doubling a key moves all that follows it.
    let cause = error.rsplit_once(" at line ").map(|(cause, _)| cause);
    Some(cause.unwrap_or(&error).to_owned())
}

/// The keys that the type was found to know, in one call.
#[derive(Default)]
pub(super) struct Aliases {
    /// With no field, the key is one that the type hides from its schema.
    fields: HashMap<Shapes, HashMap<String, Option<String>>>,
    trials: usize,
    bytes: usize,
}

struct UnknownKey<'v> {
    shapes: Rc<[usize]>,
    key: &'v str,
    value: &'v Value,
}

impl Aliases {
    pub(super) fn find(&self, shapes: &[usize], key: &str) -> Option<Option<&str>> {
        Some(self.fields.get(shapes)?.get(key)?.as_deref())
    }
}

impl ArgumentReader {
    pub(super) fn may_have_alias(&self, shape: &Shape, object: &Node) -> bool {
        self.trial.is_some()
            && shape.others != Others::Refused
            && shape
                .properties
                .keys()
                .any(|name| !object.contains_key(name))
    }

    /// `None` if that would take too long, so that an alias may have gone unnoticed.
    pub(super) fn learn_aliases(&self, arguments: &Value, aliases: &mut Aliases) -> Option<()> {
        let Some(trial) = self.trial else {
            return Some(());
        };
        let mut unknown_keys = Vec::new();
        self.for_each_object(arguments, &mut |shapes, object, _| {
            // A type can also have a field that its schema hides.
            let may_know = |shape: &Shape| {
                shape.others == Others::Ignored || self.may_have_alias(shape, object)
            };
            if self.outline.each(shapes).any(may_know) {
                let shapes = Rc::<[usize]>::from(shapes);
                let members = object
                    .iter()
                    .filter(|(key, _)| !self.declares(&shapes, key));
                unknown_keys.extend(members.map(|(key, value)| UnknownKey {
                    shapes: shapes.clone(),
                    key,
                    value,
                }));
            }
        });
        let mut as_sent = None;
        loop {
            unknown_keys.retain(|unknown| aliases.find(&unknown.shapes, unknown.key).is_none());
            let mut run = |members: &[UnknownKey<'_>], names: KeyEdit<'_>| {
                let members = members.iter().map(|it| ptr::from_ref(it.value)).collect();
                let json = serde_json::to_vec(&Edited(arguments, &members, names)).ok()?;
                aliases.trials += 1;
                aliases.bytes += json.len();
                (aliases.trials <= MOST_TRIALS || aliases.bytes <= MOST_TRIAL_BYTES)
                    .then(|| trial(&json))
            };
            if unknown_keys.is_empty() {
                return Some(());
            }
            let Some(mut refusal) = run(&unknown_keys, KeyEdit::Twice)? else {
                return Some(());
            };
            if as_sent.is_none() {
                as_sent = Some(run(&[], KeyEdit::Twice)?);
            }
            let is_new_error =
                |error: &String| as_sent.iter().flatten().all(|known| known != error);
            if !is_new_error(&refusal) {
                return Some(());
            }
            let mut suspects = unknown_keys.as_slice();
            while suspects.len() > 1 {
                let (left, right) = suspects.split_at(suspects.len() / 2);
                match run(left, KeyEdit::Twice)?.filter(is_new_error) {
                    Some(error) => (suspects, refusal) = (left, error),
                    None => suspects = right,
                }
            }
            let UnknownKey { shapes, key, .. } = &suspects[0];
            let mut names = (self.outline.each(shapes)).flat_map(|shape| shape.properties.keys());
            let mut field = None;
            if refusal.starts_with("duplicate field") {
                field = names.find(|name| refusal == format!("duplicate field `{name}`"));
            } else {
                // An untagged enum keeps its variants' errors to itself.
                for name in names {
                    if run(suspects, KeyEdit::Instead(name))?.is_none()
                        && run(suspects, KeyEdit::Beside(name))?.is_some()
                    {
                        field = Some(name);
                        break;
                    }
                }
            }
            let known = aliases.fields.entry(shapes.to_vec()).or_default();
            known.insert((*key).to_owned(), field.cloned());
        }
    }
}

/// The names under which a chosen member is written.
#[derive(Clone, Copy)]
enum KeyEdit<'a> {
    Twice,
    Instead(&'a str),
    Beside(&'a str),
}

/// A value, with the chosen members inside it written under other names.
struct Edited<'a>(&'a Value, &'a HashSet<*const Value>, KeyEdit<'a>);

impl Serialize for Edited<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(value, chosen, names) = *self;
        let edited = |value| Self(value, chosen, names);
        match value {
            Value::Array(items) => serializer.collect_seq(items.iter().map(edited)),
            Value::Object(members) => {
                let mut map = serializer.serialize_map(None)?;
                for (key, member) in members {
                    let (first, second) = match names {
                        _ if !chosen.contains(&ptr::from_ref(member)) => (key.as_str(), None),
                        KeyEdit::Twice => (key.as_str(), Some(key.as_str())),
                        KeyEdit::Instead(name) => (name, None),
                        KeyEdit::Beside(name) => (key.as_str(), Some(name)),
                    };
                    map.serialize_entry(first, &edited(member))?;
                    if let Some(second) = second {
                        map.serialize_entry(second, member)?;
                    }
                }
                map.end()
            }
            other => other.serialize(serializer),
        }
    }
}
