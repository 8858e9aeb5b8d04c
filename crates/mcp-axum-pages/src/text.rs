//! Times and strangers' text, as a reader should see them.

use std::borrow::Borrow;
use std::fmt::Write;
use std::time::SystemTime;

/// Writes out the characters that would hide text from a reader, or change its order. Tabs and
/// line breaks stay. The result is not HTML, and must still be escaped.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character) {
            code @ (0..=0x8
            | 0xb..=0xc
            | 0xe..=0x1f
            | 0x7f..=0x9f
            | 0xad
            | 0x61c
            | 0x200b..=0x200f
            | 0x2028..=0x202e
            | 0x2060..=0x206f
            | 0xfeff
            | 0xe0000..=0xe0fff) => {
                let _ = write!(shown, "\\u{{{code:x}}}");
            }
            _ => shown.push(character),
        }
    }
    shown
}

/// Such as `10 minutes ago`. The server does not know the reader's time zone, and this needs none.
pub fn ago(time: impl Borrow<SystemTime>) -> String {
    let seconds = time.borrow().elapsed().unwrap_or_default().as_secs();
    let (count, unit) = match seconds {
        ..120 => return "Just now".to_owned(),
        120..7200 => (seconds / 60, "minutes"),
        7200..172_800 => (seconds / 3600, "hours"),
        _ => (seconds / 86_400, "days"),
    };
    format!("{count} {unit} ago")
}
