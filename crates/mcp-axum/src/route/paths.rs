//! The paths that the user has named, for a service whose routing cannot be watched.

use percent_encoding::percent_decode_str;

use super::template::{self, RoutePath, names_another_route};
use crate::error::Error;

#[derive(Clone, Default)]
pub(super) struct Paths(Vec<Vec<Segment>>);

#[derive(Clone, PartialEq)]
enum Segment {
    /// The fixed texts, with a variable between each two.
    Texts(Vec<String>),
    /// `{*rest}`.
    Rest,
}

/// The paths that a value could lead one route's request to.
pub(super) struct Rivals(Vec<(Vec<Segment>, String)>);

fn parse(template: &str) -> Vec<Segment> {
    // A slash in a variable's name would count as the end of a segment.
    let shape = template::fill(template, |shape, name| {
        shape.push_str(if name.starts_with('*') { "{*}" } else { "{}" });
    });
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let segment = |text| match str::contains(text, "{*}") {
        true => Segment::Rest,
        false => Segment::Texts(text.split("{}").map(decoded).collect()),
    };
    shape.split('/').map(segment).collect()
}

impl Segment {
    /// A server prefers the higher: fixed text, then more text around variables, then the rest.
    fn precedence(&self) -> usize {
        match self {
            Self::Texts(texts) if texts.len() == 1 => usize::MAX,
            Self::Texts(texts) => 1 + texts.iter().map(String::len).sum::<usize>(),
            Self::Rest => 0,
        }
    }

    fn variables(&self) -> usize {
        match self {
            Self::Texts(texts) => texts.len() - 1,
            Self::Rest => 1,
        }
    }
}

/// Beside fixed text a variable may be empty, as it can be in axum.
fn fits_segment(texts: &[String], segment: &str) -> bool {
    let [first, between @ .., last] = texts else {
        return texts == [segment];
    };
    let inner = segment
        .strip_prefix(first)
        .and_then(|it| it.strip_suffix(last));
    let rest = inner.and_then(|inner| {
        between
            .iter()
            .try_fold(inner, |rest, text| Some(rest.split_once(text)?.1))
    });
    rest.is_some() && !segment.is_empty()
}

fn fits(template: &[Segment], path: &str) -> bool {
    let mut segments = path.split('/');
    for expected in template {
        match (expected, segments.next()) {
            (Segment::Rest, Some(first)) => return !first.is_empty() || segments.next().is_some(),
            (Segment::Texts(texts), Some(segment))
                if fits_segment(texts, &percent_decode_str(segment).decode_utf8_lossy()) => {}
            _ => return false,
        }
    }
    segments.next().is_none()
}

impl Paths {
    pub(super) fn add(&mut self, template: &str) {
        self.0.push(parse(template));
    }

    /// Those that win over `meant` where the two first differ, each with the variable at that place.
    pub(super) fn rivals(&self, meant: &RoutePath) -> Rivals {
        let own = parse(&meant.0);
        let rival = |other: &Vec<Segment>| {
            let at = own
                .iter()
                .zip(other)
                .position(|(own, other)| own != other)?;
            let before = own[..at].iter().map(Segment::variables).sum();
            let variable = template::variables(&meant.0).nth(before)?;
            let wins = own[at].variables() > 0 && other[at].precedence() >= own[at].precedence();
            let may_fit =
                own.len() == other.len() || own.iter().chain(other).any(|it| *it == Segment::Rest);
            (wins && may_fit).then(|| (other.clone(), variable.to_owned()))
        };
        Rivals(self.0.iter().filter_map(rival).collect())
    }
}

impl Rivals {
    pub(super) fn check(&self, path: &str) -> Result<(), Error> {
        let reached = self.0.iter().find(|(template, _)| fits(template, path));
        reached.map_or(Ok(()), |(_, variable)| Err(names_another_route(variable)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const TEMPLATE: &str = r"(/(a|b|\{x\}|a\{x\})){1,2}(/|/\{\*rest\})?";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_path_is_refused_where_axums_router_would_choose_another(own in TEMPLATE, others in vec(TEMPLATE, 1..4), value in "[ab]{1,2}", rest in "[ab](/[ab])?") {
            let (mut paths, mut router) = (Paths::default(), matchit::Router::new());
            for template in [&own].into_iter().chain(&others) {
                if router.insert(template, template).is_ok() {
                    paths.add(template);
                }
            }
            let path = template::fill(&own, |path, name| path.push_str(if name == "*rest" { &rest } else { &value }));
            let is_refused = paths.rivals(&RoutePath(own.as_str().into())).check(&path).is_err();
            let is_lost = **router.at(&path).unwrap().value != own;
            // axum lets `a{x}` match `a` only in the middle of a path. We refuse it at the end too.
            prop_assert!(is_refused == is_lost || (is_refused && path.ends_with("/a")));
        }
    }

    #[test]
    fn a_path_that_no_value_leads_to_is_no_rival() {
        let mut paths = Paths::default();
        let meant = RoutePath("/tickets/{id}".into());
        for other in [
            "/tickets/{id}",
            "/tickets",
            "/users/me",
            "/tickets/all/notes",
        ] {
            paths.add(other);
        }
        assert!(paths.rivals(&meant).0.is_empty());
        paths.add("/tickets/export");
        assert_eq!(paths.rivals(&meant).0.len(), 1);
    }
}
