//! Finds the names that a schema does not have. A validator lets most of them pass in silence.

use serde_json::Value;

use super::{Aliases, ArgumentReader, ReadOptions, SchemaSource, Spelling, is_container};
use crate::schema::Node;
use crate::schema::fault::{self, FIELD, Fault, MOST_FAULTS};
use crate::schema::outline::{ANYTHING, Others, PlaceId, ROOT, Shape};
use crate::schema::spelling::nearest;

#[derive(Clone, Copy)]
pub(super) enum PathStep<'v> {
    Key(&'v str),
    Index(usize),
}

type Visit<'a, 'v> = dyn FnMut(&[usize], &'v Node, &[PathStep<'v>]) + 'a;

impl ArgumentReader {
    /// The quick check of a valid value: a look-up for each key, and no allocation.
    pub(super) fn knows_every_name(&self, place: PlaceId, value: &Value) -> bool {
        let shapes = self.outline.each(&self.outline.places[place]);
        let mut shapes = shapes.filter(|shape| shape.has_type_of(value));
        match value {
            _ if place == ANYTHING => true,
            Value::Array(items) => match (shapes.next(), shapes.next()) {
                (Some(shape), None) => (items.iter().enumerate())
                    .all(|(index, item)| self.knows_every_name(shape.item(index), item)),
                _ => !items.iter().any(is_container),
            },
            Value::Object(object) => {
                let is_union = shapes.clone().nth(1).is_some();
                let shape = shapes.find(|shape| !is_union || self.is_branch(shape, object));
                shape.is_some_and(|shape| {
                    object.iter().all(|(key, member)| {
                        self.place_of(shape, object, key).is_some_and(|place| {
                            !is_container(member) || self.knows_every_name(place, member)
                        })
                    })
                })
            }
            _ => true,
        }
    }

    fn is_branch(&self, shape: &Shape, object: &Node) -> bool {
        shape.required().all(|(name, property)| {
            let mut shapes = self.outline.each(&self.outline.places[property.place]);
            (object.get(name)).is_some_and(|member| shapes.any(|shape| shape.allows(member)))
        })
    }

    fn place_of(&self, shape: &Shape, object: &Node, key: &str) -> Option<PlaceId> {
        match (shape.properties.get(key), shape.others) {
            (Some(property), _) => Some(property.place),
            (None, Others::Taken(place)) if !self.may_have_alias(shape, object) => Some(place),
            _ => None,
        }
    }

    /// Calls `visit` for each object, with the shapes that it may be meant as, and its path.
    pub(super) fn for_each_object<'v>(&self, arguments: &'v Value, visit: &mut Visit<'_, 'v>) {
        self.walk(
            &self.outline.places[ROOT],
            arguments,
            &mut Vec::new(),
            visit,
        );
    }

    fn walk<'v>(
        &self,
        shapes: &[usize],
        value: &'v Value,
        path: &mut Vec<PathStep<'v>>,
        visit: &mut Visit<'_, 'v>,
    ) {
        match value {
            _ if shapes.contains(&ANYTHING) => {}
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate().filter(|(_, it)| is_container(it)) {
                    path.push(PathStep::Index(index));
                    self.walk(&self.outline.of_item(shapes, index), item, path, visit);
                    path.pop();
                }
            }
            Value::Object(object) => {
                let shapes = self.outline.meant_by(shapes, object);
                if !shapes.is_empty() {
                    visit(&shapes, object, path);
                }
                for (key, member) in object.iter().filter(|(_, it)| is_container(it)) {
                    path.push(PathStep::Key(key));
                    self.walk(
                        &self.outline.of_known_member(&shapes, key),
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
        options: ReadOptions,
    ) -> Vec<Fault> {
        let mut faults = Vec::new();
        self.for_each_object(arguments, &mut |shapes, object, path| {
            let room = (MOST_FAULTS + 1).saturating_sub(faults.len());
            let of_tag = std::iter::once_with(|| self.missing_tag(shapes, object, path)).flatten();
            let shapes = self.variant_that_is_read(shapes, object);
            let unknown_keys = object.keys().filter(|key| !self.declares(shapes, key));
            let of_unknown_keys = unknown_keys.filter_map(|key| {
                let names = match (aliases.find(shapes, key), options.spelling) {
                    (Some(field), _) => vec![field?],
                    (None, Spelling::Unchecked) => Vec::new(),
                    (None, _) => self.other_spellings(shapes, object, key),
                };
                let is_refused = self.outline.each(shapes).all(|shape| {
                    shape.others == Others::Refused
                        || (shape.others == Others::Ignored && !options.ignores_unknown)
                });
                (is_refused || !names.is_empty())
                    .then(|| self.unknown(shapes, object, field(path, key), key, &names))
            });
            faults.extend(of_unknown_keys.chain(of_tag).take(room));
        });
        faults
    }

    /// Of an object that mixes the fields of several variants, serde reads the first variant and
    /// drops the other fields.
    fn variant_that_is_read<'f>(&self, shapes: &'f [usize], object: &Node) -> &'f [usize] {
        let has_all = |shape: &Shape| {
            matches!(shape.others, Others::Taken(_))
                || object.keys().all(|key| shape.properties.contains_key(key))
        };
        let is_mixed = self.source == SchemaSource::Derived
            && !self.outline.each(shapes).any(has_all)
            && object.keys().all(|key| self.declares(shapes, key));
        if is_mixed { &shapes[..1] } else { shapes }
    }

    /// `names` are those that `key` is another way to write.
    fn unknown(
        &self,
        shapes: &[usize],
        object: &Node,
        field: String,
        key: &str,
        names: &[&str],
    ) -> Fault {
        let known = self
            .outline
            .each(shapes)
            .flat_map(|it| it.properties.keys());
        let mut known: Vec<_> = known.map(String::as_str).collect();
        known.sort_unstable();
        known.dedup();
        let hint = match (names, nearest(key, known.iter().copied())) {
            (&[name], _) if object.contains_key(name) => {
                let text = format!("'{FIELD}' and `{name}` are one argument; send only `{name}`");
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
    fn missing_tag(&self, shapes: &[usize], object: &Node, path: &[PathStep<'_>]) -> Option<Fault> {
        let mut lacking = self.outline.shapes[*shapes.first()?].required();
        lacking.find_map(|(name, _)| {
            let mut options = Vec::new();
            for shape in self.outline.each(shapes) {
                let tag = shape.properties.get(name);
                let tag = tag.filter(|tag| tag.required && !object.contains_key(name))?;
                options.extend(self.outline.choices(tag.place)?.into_iter().cloned());
            }
            options.dedup();
            let (field, options) = (field(path, name), fault::list(&options));
            let text = format!("`{FIELD}` is required, and must be one of {options}");
            Some(Fault::new(field, text))
        })
    }
}

fn field(path: &[PathStep<'_>], key: &str) -> String {
    let steps = path.iter().copied().chain([PathStep::Key(key)]);
    steps.fold(String::new(), |parent, step| match step {
        PathStep::Key(key) => fault::within(&parent, key),
        PathStep::Index(index) => fault::within(&parent, &index.to_string()),
    })
}
