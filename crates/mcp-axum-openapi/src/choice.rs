//! Which operations become tools.

use std::collections::{BTreeSet, HashMap};

use crate::Error;
use crate::operation::Operation;

pub(crate) type Predicate = Box<dyn Fn(&Operation<'_>) -> bool + Send + Sync>;

#[derive(Default)]
pub(crate) struct Choice {
    pub(crate) tags: Vec<String>,
    pub(crate) including: Vec<Predicate>,
    pub(crate) excluding: Vec<Predicate>,
    pub(crate) names: Vec<String>,
}

pub(crate) struct Chosen<'o, 'd> {
    pub(crate) operation: &'o Operation<'d>,
    /// The positions in [`Choice::names`] that name it.
    pub(crate) named_at: Vec<usize>,
}

impl Choice {
    pub(crate) fn apply<'o, 'd>(
        &self,
        operations: &'o [Operation<'d>],
    ) -> Result<Vec<Chosen<'o, 'd>>, Error> {
        if self.tags.is_empty() && self.including.is_empty() && self.names.is_empty() {
            return Err(Error::choice(
                "nothing is exposed until it is chosen; call `tag`, `operation`, `tool`, \
                 `method`, `matching` or `all`",
            ));
        }
        self.check_tags(operations)?;
        let named = self.resolve_names(operations)?;
        let chosen = operations.iter().zip(named);
        Ok(chosen
            .filter(|(operation, named_at)| !named_at.is_empty() || self.includes(operation))
            .map(|(operation, named_at)| Chosen {
                operation,
                named_at,
            })
            .collect())
    }

    fn includes(&self, operation: &Operation<'_>) -> bool {
        let holds = |predicate: &Predicate| predicate(operation);
        let is_tagged = self.tags.iter().any(|tag| operation.has_tag(tag));
        (is_tagged || self.including.iter().any(holds)) && !self.excluding.iter().any(holds)
    }

    fn check_tags(&self, operations: &[Operation<'_>]) -> Result<(), Error> {
        let known: BTreeSet<_> = operations.iter().flat_map(Operation::tags).collect();
        match self.tags.iter().find(|tag| !known.contains(tag.as_str())) {
            Some(tag) => Err(unknown("has the tag", tag, known)),
            None => Ok(()),
        }
    }

    fn resolve_names(&self, operations: &[Operation<'_>]) -> Result<Vec<Vec<usize>>, Error> {
        let mut index = HashMap::<_, BTreeSet<usize>>::new();
        for (position, operation) in operations.iter().enumerate() {
            let keys = [operation.name().to_owned(), operation.method_and_path()];
            for key in keys
                .into_iter()
                .chain(operation.own_id().map(str::to_owned))
            {
                index.entry(key).or_default().insert(position);
            }
        }
        let mut named = vec![Vec::new(); operations.len()];
        for (at, name) in self.names.iter().enumerate() {
            let found: Vec<_> = index.get(name).into_iter().flatten().collect();
            match found[..] {
                [&position] => named[position].push(at),
                [] => return Err(unknown("is named", name, index.keys().map(String::as_str))),
                [&first, &second, ..] => {
                    return Err(Error::choice(format!(
                        "several operations are named `{name}`; write `{}` or `{}`",
                        operations[first].method_and_path(),
                        operations[second].method_and_path(),
                    )));
                }
            }
        }
        Ok(named)
    }
}

fn unknown<'k>(verb: &str, wanted: &str, known: impl IntoIterator<Item = &'k str>) -> Error {
    Error::choice(format!(
        "no operation {verb} `{wanted}`{}",
        nearest(wanted, known)
    ))
}

/// The end of an error's text, which names the one of `known` that is most like `wanted`.
pub(crate) fn nearest<'k>(wanted: &str, known: impl IntoIterator<Item = &'k str>) -> String {
    let lower = wanted.to_lowercase();
    let distance = |key: &&'k str| (strsim::levenshtein(&lower, &key.to_lowercase()), *key);
    let nearest = known.into_iter().min_by_key(distance);
    let hint = nearest.map(|key| format!("; the nearest is `{key}`"));
    hint.unwrap_or_default()
}
