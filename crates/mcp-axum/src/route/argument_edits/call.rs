//! Changes a call's arguments back into those that the route takes.

use serde_json::{Map, Value};

use super::Change;
use crate::error::Error;
use crate::route::values::{FixedValues, invalid};
use crate::schema::is_same_name;

pub(super) struct PlacedEdit {
    /// The names along its path.
    pub(super) names: Vec<String>,
    pub(super) change: Change,
    /// The depth from which an absent object is added, to hold its value.
    pub(super) adds_from: usize,
    /// The declared fields beside it whose names are spelled nearly the same.
    pub(super) alike: Vec<String>,
}

#[derive(Default)]
pub(in crate::route) struct ArgumentEdits {
    edits: Vec<PlacedEdit>,
    /// In a read, a null means no more than an absent value.
    is_read: bool,
}

impl ArgumentEdits {
    /// `edits` are in the order in which they changed the schema.
    pub(super) fn undoing(mut edits: Vec<PlacedEdit>, is_read: bool) -> Self {
        edits.retain(|edit| !matches!(edit.change, Change::Describe(_)));
        edits.reverse();
        // A value that the server sets must not count as the caller's, and a default object needs
        // its fixed fields too.
        edits.sort_by_key(|edit| match edit.change {
            Change::Rename(_) => 0,
            Change::Hide => 1,
            Change::Default(_) | Change::Describe(_) => 2,
            Change::Fix(_) => 3,
        });
        Self { edits, is_read }
    }

    pub(in crate::route) fn undo(
        &self,
        arguments: &mut Value,
        fixed: &FixedValues<'_>,
    ) -> Result<(), Error> {
        self.edits
            .iter()
            .try_for_each(|edit| self.undo_at(edit, 0, arguments, fixed))
    }

    fn undo_at(
        &self,
        edit: &PlacedEdit,
        depth: usize,
        value: &mut Value,
        fixed: &FixedValues<'_>,
    ) -> Result<(), Error> {
        let members = match value {
            Value::Array(items) => {
                return items
                    .iter_mut()
                    .try_for_each(|item| self.undo_at(edit, depth, item, fixed));
            }
            Value::Object(members) => members,
            _ => return Ok(()),
        };
        let (name, is_last) = (&edit.names[depth], depth + 1 == edit.names.len());
        let is_guarded = matches!(edit.change, Change::Hide | Change::Fix(_));
        if is_guarded {
            edit.refuse_other_spellings(depth, members)?;
        }
        if !is_last {
            if matches!(edit.change, Change::Default(_) | Change::Fix(_))
                && depth >= edit.adds_from
                && members.get(name).is_none_or(Value::is_null)
            {
                members.insert(name.clone(), Map::new().into());
            }
            let mut inner = members.iter_mut().filter(|(own, _)| {
                name == "*" || *own == name || (is_guarded && is_same_name(own, name))
            });
            return inner.try_for_each(|(_, member)| self.undo_at(edit, depth + 1, member, fixed));
        }
        let value = match &edit.change {
            Change::Rename(new) if members.contains_key(name) => {
                return Err(invalid(
                    &edit.names.join("."),
                    &format!("is called `{new}`"),
                ));
            }
            Change::Rename(new) => members.remove(new),
            Change::Fix(fix) => Some(fixed.require(name, fix)?),
            Change::Default(value) => {
                let is_absent = members
                    .get(name)
                    .is_none_or(|it| self.is_read && it.is_null());
                is_absent.then(|| value.clone())
            }
            Change::Hide | Change::Describe(_) => None,
        };
        members.extend(value.map(|value| (name.clone(), value)));
        Ok(())
    }
}

impl PlacedEdit {
    /// Refuses the field in any spelling, and as `user[password]`, which a form's parser would nest.
    fn refuse_other_spellings(
        &self,
        depth: usize,
        members: &Map<String, Value>,
    ) -> Result<(), Error> {
        let (rest, is_last) = (self.names[depth..].concat(), depth + 1 == self.names.len());
        let is_replaced =
            |name: &str| is_last && name == rest && matches!(self.change, Change::Fix(_));
        let is_refused = |name: &String| {
            (is_last || name.contains(['[', '.']))
                && (is_same_name(name, &rest) || is_same_name(&without_indexes(name), &rest))
                && !is_replaced(name)
                && !self.alike.contains(name)
        };
        match members.keys().any(is_refused) {
            true => Err(invalid(
                &self.names.join("."),
                "cannot be set through this tool; leave it out",
            )),
            false => Ok(()),
        }
    }
}

/// The names in `guests[0][role]` or `guests.0.role`, joined. A path passes through lists.
fn without_indexes(name: &str) -> String {
    name.split(['[', ']', '.'])
        .filter(|part| !part.bytes().all(|byte| byte.is_ascii_digit()))
        .collect()
}
