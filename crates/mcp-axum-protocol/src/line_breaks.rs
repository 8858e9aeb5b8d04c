/// JSON allows these raw in a string, but some readers of event streams end a line at each.
const BREAKS: [(&str, &str); 3] = [
    ("\u{2028}", r"\u2028"),
    ("\u{2029}", r"\u2029"),
    ("\u{85}", r"\u0085"),
];

/// `json` with Unicode's line breaks escaped, or `None` if it has none.
pub fn escape_line_breaks(json: &[u8]) -> Option<Vec<u8>> {
    let (mut escaped, mut copied) = (Vec::new(), 0);
    for at in memchr::memchr2_iter(0xe2, 0xc2, json) {
        let starts = |(raw, _): &&(&str, &str)| json[at..].starts_with(raw.as_bytes());
        if let Some((raw, escape)) = BREAKS.iter().find(starts) {
            escaped.extend_from_slice(&json[copied..at]);
            escaped.extend_from_slice(escape.as_bytes());
            copied = at + raw.len();
        }
    }
    (copied > 0).then(|| {
        escaped.extend_from_slice(&json[copied..]);
        escaped
    })
}

/// As [`escape_line_breaks`], for text.
pub fn on_one_line(json: String) -> String {
    let escaped = escape_line_breaks(json.as_bytes());
    escaped.map_or(json, |json| String::from_utf8_lossy(&json).into_owned())
}
