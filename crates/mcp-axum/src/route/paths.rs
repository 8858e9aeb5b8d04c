//! The paths that the user has named, for a service whose routing cannot be watched.

use super::template::{self, Meant};
use crate::error::Error;

#[derive(Clone, Default)]
pub(super) struct Paths {
    router: matchit::Router<String>,
    templates: Vec<String>,
}

impl Paths {
    pub(super) fn add(&mut self, template: &str) {
        // One that does not fit is shaped like another, or is one that axum cannot route.
        if self.router.insert(template, template.to_owned()).is_ok() {
            self.templates.push(template.to_owned());
        }
    }

    /// Whether `check` can refuse any path that is made from `meant`.
    pub(super) fn rival(&self, meant: &Meant) -> bool {
        // A slash in a variable's name would count as the end of a segment.
        let shape = template::fill(&meant.0, |shape, name| {
            shape.push_str(if name.starts_with('*') { "{*}" } else { "{}" });
        });
        let mut templates = self.templates.iter();
        templates.any(|other| may_overlap(&shape, other) && meant.check(other).is_err())
    }

    pub(super) fn check(&self, path: &str, meant: &Meant) -> Result<(), Error> {
        let matched = self.router.at(path);
        matched.map_or(Ok(()), |matched| meant.check(matched.value))
    }
}

/// False only if no path fits both templates.
fn may_overlap(one: &str, other: &str) -> bool {
    let (mut one, mut other) = (one.split('/'), other.split('/'));
    loop {
        match (one.next(), other.next()) {
            (Some(a), Some(b)) if a.contains("{*") || b.contains("{*") => return true,
            (Some(a), Some(b)) if a == b || a.contains('{') || b.contains('{') => {}
            (a, b) => return a.is_none() && b.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const TEMPLATE: &str = r"(/(a|b|\{x\}|a\{x\}|\{x\}b|\{x/y\}|\{\{a\}\})){1,2}(/|/\{\*rest\})?";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_path_is_refused_only_where_there_is_a_rival(own in TEMPLATE, others in vec(TEMPLATE, 1..4), value in "[ab]{1,2}", rest in "[ab](/[ab])?") {
            let mut paths = Paths::default();
            others.iter().chain([&own]).for_each(|template| paths.add(template));
            let path = template::fill(&own, |path, name| path.push_str(if name == "*rest" { &rest } else { &value }));
            let meant = Meant(own.into());
            prop_assert!(paths.check(&path, &meant).is_ok() || paths.rival(&meant));
        }
    }

    #[test]
    fn a_path_that_no_value_leads_to_is_no_rival() {
        let mut paths = Paths::default();
        let meant = Meant("/tickets/{id}".into());
        for other in [
            "/tickets/{id}",
            "/tickets",
            "/users/me",
            "/tickets/all/notes",
        ] {
            paths.add(other);
        }
        assert!(!paths.rival(&meant));
        paths.add("/tickets/export");
        assert!(paths.rival(&meant));
    }
}
