//! The headers in which an app says that a list has further pages.

use http::HeaderMap;

use super::withhold::Redactor;
use crate::auth::secret_names::{is_credential, is_paging};

/// A value is of no use in part, so one that would take the note past this is left out.
const MOST_BYTES: usize = 4096;

/// Those headers as lines of text, if there are any.
#[inline]
pub(super) fn note(headers: &HeaderMap, redactor: &Redactor<'_>) -> Option<String> {
    let mut lines = String::new();
    for (name, value) in headers {
        let name = name.as_str();
        if !matches!(name, "content-type" | "content-length") && !value.is_sensitive() {
            add_line(
                &mut lines,
                name,
                &String::from_utf8_lossy(value.as_bytes()),
                redactor,
            );
        }
    }
    (!lines.is_empty()).then(|| format!("Paging, from the reply's headers:{lines}"))
}

fn add_line(lines: &mut String, name: &str, value: &str, redactor: &Redactor<'_>) {
    if is_about_pages(name, value) && !is_credential(name) {
        let value = redactor.paging_header(name, value);
        if lines.len() + name.len() + value.len() <= MOST_BYTES {
            lines.extend(["\n", name, ": ", &value]);
        }
    }
}

fn is_about_pages(name: &str, value: &str) -> bool {
    const WORDS: &[&str] = &[
        "count",
        "more",
        "next",
        "offset",
        "page",
        "pages",
        "pagecount",
        "pagenumber",
        "pagesize",
        "perpage",
        "prev",
        "previous",
        "total",
        "totalcount",
        "totalitems",
        "totalpages",
        "totalrecords",
        "totalresults",
        "truncated",
    ];
    const OTHER_COUNTS: [&str; 10] = [
        "cache",
        "duration",
        "quota",
        "rate",
        "ratelimit",
        "request",
        "requests",
        "retry",
        "time",
        "query",
    ];
    let has_any = |words: &[&str]| name.split(['-', '_']).any(|word| words.contains(&word));
    match name {
        "link" => {
            let value = value.to_ascii_lowercase();
            let mut relations = value
                .split("rel")
                .skip(1)
                .filter_map(|rest| rest.split([';', ',']).next());
            relations.any(|it| {
                ["next", "prev", "first", "last"]
                    .iter()
                    .any(|word| it.contains(word))
            })
        }
        "content-range" | "next-range" | "limit" | "x-limit" => true,
        _ => (is_paging(name) || has_any(WORDS)) && !has_any(&OTHER_COUNTS),
    }
}
