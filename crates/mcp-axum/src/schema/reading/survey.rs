//! Finds the names that a schema does not have. A validator lets most of them pass in silence.

use serde_json::Value;

use super::{Aliases, Manner, Origin, Reader, Spelling, has_inside};
use crate::schema::Node;
use crate::schema::fault::{self, Fault, MOST_FAULTS};
use crate::schema::outline::{ANYTHING, Form, Others, Place, ROOT};
use crate::schema::spelling::nearest;

#[derive(Clone, Copy)]
pub(super) enum Step<'v> {
    Key(&'v str),
    Index(usize),
}

type Visit<'a, 'v> = dyn FnMut(&[usize], &'v Node, &[Step<'v>]) + 'a;

impl Reader {
    /// The quick check of a valid value: a look-up for each key, and no allocation.
    pub(super) fn knows_every_name(&self, place: Place, value: &Value) -> bool {
        let forms = self.outline.each(&self.outline.places[place]);
        let mut forms = forms.filter(|form| form.has_type_of(value));
        match value {
            _ if place == ANYTHING => true,
            Value::Array(items) => match (forms.next(), forms.next()) {
                (Some(form), None) => (items.iter().enumerate())
                    .all(|(index, item)| self.knows_every_name(form.item(index), item)),
                _ => !items.iter().any(has_inside),
            },
            Value::Object(object) => {
                let is_union = forms.clone().nth(1).is_some();
                let form = forms.find(|form| !is_union || self.is_branch(form, object));
                form.is_some_and(|form| {
                    object.iter().all(|(key, member)| {
                        self.place_of(form, object, key).is_some_and(|place| {
                            !has_inside(member) || self.knows_every_name(place, member)
                        })
                    })
                })
            }
            _ => true,
        }
    }

    fn is_branch(&self, form: &Form, object: &Node) -> bool {
        form.required().all(|(name, property)| {
            let mut forms = self.outline.each(&self.outline.places[property.place]);
            (object.get(name)).is_some_and(|member| forms.any(|form| form.allows(member)))
        })
    }

    fn place_of(&self, form: &Form, object: &Node, key: &str) -> Option<Place> {
        match (form.properties.get(key), form.others) {
            (Some(property), _) => Some(property.place),
            (None, Others::Taken(place)) if !self.may_have_alias(form, object) => Some(place),
            _ => None,
        }
    }

    /// Calls `visit` for each object, with the forms that it may be meant as, and its path.
    pub(super) fn survey<'v>(&self, arguments: &'v Value, visit: &mut Visit<'_, 'v>) {
        self.walk(
            &self.outline.places[ROOT],
            arguments,
            &mut Vec::new(),
            visit,
        );
    }

    fn walk<'v>(
        &self,
        forms: &[usize],
        value: &'v Value,
        path: &mut Vec<Step<'v>>,
        visit: &mut Visit<'_, 'v>,
    ) {
        match value {
            _ if forms.contains(&ANYTHING) => {}
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate().filter(|(_, it)| has_inside(it)) {
                    path.push(Step::Index(index));
                    self.walk(&self.outline.of_item(forms, index), item, path, visit);
                    path.pop();
                }
            }
            Value::Object(object) => {
                let forms = self.outline.meant_by(forms, object);
                if !forms.is_empty() {
                    visit(&forms, object, path);
                }
                for (key, member) in object.iter().filter(|(_, it)| has_inside(it)) {
                    path.push(Step::Key(key));
                    self.walk(
                        &self.outline.of_known_member(&forms, key),
                        member,
                        path,
                        visit,
                    );
                    path.pop();
                }
            }
            _ => {}
        }
    }

    pub(super) fn faults_of_names(
        &self,
        arguments: &Value,
        aliases: &Aliases,
        manner: Manner,
    ) -> Vec<Fault> {
        let mut faults = Vec::new();
        self.survey(arguments, &mut |forms, object, path| {
            let room = (MOST_FAULTS + 1).saturating_sub(faults.len());
            let of_tag = std::iter::once_with(|| self.missing_tag(forms, object, path)).flatten();
            let forms = self.variant_that_is_read(forms, object);
            let strays = object.keys().filter(|key| !self.declares(forms, key));
            let of_strays = strays.filter_map(|key| {
                let names = match (aliases.find(forms, key), manner.spelling) {
                    (Some(field), _) => vec![field?],
                    (None, Spelling::Unchecked) => Vec::new(),
                    (None, _) => self.other_spellings(forms, object, key),
                };
                let is_refused = self.outline.each(forms).all(|form| {
                    form.others == Others::Refused
                        || (form.others == Others::Ignored && !manner.ignores_unknown)
                });
                (is_refused || !names.is_empty())
                    .then(|| self.stray(forms, object, field(path, key), key, &names))
            });
            faults.extend(of_strays.chain(of_tag).take(room));
        });
        faults
    }

    /// Of an object that mixes the fields of several variants, serde reads the first variant and
    /// drops the other fields.
    fn variant_that_is_read<'f>(&self, forms: &'f [usize], object: &Node) -> &'f [usize] {
        let has_all = |form: &Form| {
            matches!(form.others, Others::Taken(_))
                || object.keys().all(|key| form.properties.contains_key(key))
        };
        let is_mixed = self.origin == Origin::Derived
            && !self.outline.each(forms).any(has_all)
            && object.keys().all(|key| self.declares(forms, key));
        if is_mixed { &forms[..1] } else { forms }
    }

    /// `names` are those that `key` is another way to write.
    fn stray(
        &self,
        forms: &[usize],
        object: &Node,
        field: String,
        key: &str,
        names: &[&str],
    ) -> Fault {
        let known = self.outline.each(forms).flat_map(|it| it.properties.keys());
        let mut known: Vec<_> = known.map(String::as_str).collect();
        known.sort_unstable();
        known.dedup();
        let hint = match (names, nearest(key, known.iter().copied())) {
            (&[name], _) if object.contains_key(name) => {
                let text = format!("'{field}' and `{name}` are one argument; send only `{name}`");
                return Fault::new(field, text);
            }
            ([_, ..], _) => format!(" (did you mean `{}`?)", names.join("` or `")),
            ([], Some(name)) => format!(" (did you mean `{name}`?)"),
            ([], None) if known.is_empty() => " (there are none)".to_owned(),
            ([], None) if known.len() > MOST_FAULTS => String::new(),
            ([], None) => format!(" (there are `{}`)", known.join("`, `")),
        };
        Fault::unknown(field, &hint)
    }

    /// A validator can say that a tag is missing, but not which values it has.
    fn missing_tag(&self, forms: &[usize], object: &Node, path: &[Step<'_>]) -> Option<Fault> {
        let mut lacking = self.outline.forms[*forms.first()?].required();
        lacking.find_map(|(name, _)| {
            let mut options = Vec::new();
            for form in self.outline.each(forms) {
                let tag = form.properties.get(name);
                let tag = tag.filter(|tag| tag.required && !object.contains_key(name))?;
                options.extend(self.outline.choices(tag.place)?.into_iter().cloned());
            }
            options.dedup();
            let (field, options) = (field(path, name), fault::list(&options));
            let text = format!("`{field}` is required, and must be one of {options}");
            Some(Fault::new(field, text))
        })
    }
}

fn field(path: &[Step<'_>], key: &str) -> String {
    let steps = path.iter().copied().chain([Step::Key(key)]);
    steps.fold(String::new(), |parent, step| match step {
        Step::Key(key) => fault::within(&parent, key),
        Step::Index(index) => fault::within(&parent, &index.to_string()),
    })
}
