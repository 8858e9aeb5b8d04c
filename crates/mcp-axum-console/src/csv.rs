//! CSV in which text stays text in a spreadsheet.

use mcp_axum_pages::visible;

/// What a formula starts with. Some spreadsheets read the full-width forms alike.
const FORMULA: &str = "=+-@＝＋－＠";

/// A spreadsheet keeps this many digits of a number.
const DIGITS: usize = 15;

/// A quoted cell on one line. An apostrophe goes before what would be read as a formula, or changed
/// into a number or a date.
pub(crate) fn cell(text: &str) -> String {
    let text = visible(text)
        .replace('\n', "\\n")
        .replace('\r', "\\r")
        .replace('\t', "\\t");
    let mut cell = String::from(if would_be_converted(&text) {
        "\"'"
    } else {
        "\""
    });
    let mut is_start = cell.len() == 1;
    for character in text.chars() {
        if is_start && FORMULA.contains(character) {
            cell.push('\'');
        }
        if character == '"' {
            cell.push('"');
        }
        cell.push(character);
        // Where the list separator is `;`, a spreadsheet starts a cell there, whatever the quotes.
        is_start =
            character == ';' || (is_start && (character.is_whitespace() || character == '"'));
    }
    cell + "\""
}

/// Such as `007`, `1e5`, `3/4` and an id of 21 digits.
fn would_be_converted(text: &str) -> bool {
    let is_numeric = |it: char| it.is_ascii_digit() || " .,:/%eE+-()$".contains(it);
    let is_kept =
        text.len() <= DIGITS && text.parse::<u64>().is_ok_and(|it| it.to_string() == text);
    text.contains(|it: char| it.is_ascii_digit()) && text.chars().all(is_numeric) && !is_kept
}

#[cfg(test)]
mod tests {
    use super::cell;

    #[test]
    fn text_stays_text() {
        for (text, inside_quotes) in [
            ("", ""),
            ("ada@example.com", "ada@example.com"),
            ("42", "42"),
            ("a,\"b\"", "a,\"\"b\"\""),
            ("=A1", "'=A1"),
            ("-1+1", "'-1+1"),
            ("@SUM(A1)", "'@SUM(A1)"),
            ("＋A1", "'＋A1"),
            ("  =A1", "  '=A1"),
            ("\t=A1\r\n=A2", "\\t=A1\\r\\n=A2"),
            ("a;=A1;\"+A2", "a;'=A1;\"\"'+A2"),
            ("\u{202e}=A1", "\\u{202e}=A1"),
            ("007", "'007"),
            ("1e5", "'1e5"),
            ("3/4", "'3/4"),
            ("109823409823094812345", "'109823409823094812345"),
        ] {
            assert_eq!(cell(text), format!("\"{inside_quotes}\""));
        }
    }
}
