//! Matching a URI template undoes its expansion.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use super::checks::templates::{check_expansion, check_template, notes};
use super::json::text;
use super::{Reach, for_all};

#[test]
fn the_handler_gets_the_values_that_were_expanded() {
    let client = notes();
    let id = text().prop_filter("a simple variable is required", |id| !id.is_empty());
    let optional = proptest::array::uniform5(option::of(text()));
    for_all(
        (id, vec(text(), 0..3), optional),
        async |(id, parts, optional)| {
            check_expansion(&client, &id, &parts, optional).await;
        },
    );
}

#[test]
fn any_template_is_refused_or_can_be_read_without_a_fault() {
    let soup = |pieces: &'static [&'static str]| {
        vec(select(pieces), 0..6).prop_map(|pieces| format!("t://{}", pieces.concat()))
    };
    let templates = soup(&[
        "{a}", "{+b}", "{/c*}", "{.d,e*}", "{;f-1}", "{?g,h*}", "{&i}", "{#j}", "{k,l}", "/", "x",
        "?", "#", "(", "é", "{", "}", "*",
    ]);
    let uris = soup(&[
        "x", "/", ".", ",", ";f-1=", "?", "g=", "h=", "&i=", "#", "%", "%00", "(", "é", "{",
    ]);
    let (built, matched) = (Reach::default(), Reach::default());
    for_all((templates, vec(uris, 8)), async |(template, mut uris)| {
        // Soup seldom matches, so half of the URIs start with the template's own text.
        let expanded = template
            .split(['{', '}'])
            .step_by(2)
            .collect::<Vec<_>>()
            .join("x");
        for uri in &mut uris[..4] {
            *uri = uri.replace("t://", &expanded);
        }
        let found = check_template(&template, &uris).await;
        built.note(!found.is_empty());
        found.into_iter().for_each(|found| matched.note(found));
    });
    built.assert_both_ways();
    matched.assert_both_ways();
}
