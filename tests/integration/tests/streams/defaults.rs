//! The table in `docs/limits.md` is the library's defaults.

use std::collections::BTreeMap;

use mcp_axum::Limits;

use crate::support::{KIB, MIB};

/// A default as the page writes it, in bytes, seconds or items.
fn amount(text: &str) -> usize {
    let (number, unit) = text.split_once(' ').unwrap_or((text, ""));
    let scale = match unit {
        "" | "s" => 1,
        "min" => 60,
        "h" => 3600,
        "KiB" => KIB,
        "MiB" => MIB,
        "GiB" => KIB * MIB,
        other => panic!("unknown unit {other}"),
    };
    number.replace(',', "").parse::<usize>().unwrap() * scale
}

#[test]
fn the_manual_has_every_limit_with_its_default() {
    let page = include_str!("../../../../docs/limits.md");
    let documented: BTreeMap<_, _> = page
        .lines()
        .skip_while(|line| !line.starts_with("| Limit |"))
        .skip(2)
        .take_while(|line| line.starts_with('|'))
        .map(|row| {
            let cells: Vec<_> = row.split('|').map(str::trim).collect();
            (cells[1].trim_matches(['`', ' ', '†']), amount(cells[3]))
        })
        .collect();

    let fields = format!("{:?}", Limits::default());
    let real: BTreeMap<_, _> = fields
        .trim_start_matches("Limits { ")
        .split(", ")
        .filter_map(|field| field.split_once(": "))
        .map(|(name, value)| {
            (
                name,
                amount(value.trim_matches(|letter: char| !letter.is_ascii_digit())),
            )
        })
        .collect();

    assert_eq!(documented, real);
}
