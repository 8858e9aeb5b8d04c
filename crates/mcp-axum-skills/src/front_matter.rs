//! The YAML at the top of a `SKILL.md`, and the rules of Agent Skills for it.

use serde_json::Value;

const MOST_BYTES: usize = 64 << 10;

/// `folder` is the name of the folder that the file is in.
pub(crate) fn read(contents: &[u8], folder: &str) -> Result<Value, String> {
    let text = str::from_utf8(contents).map_err(|_| "it is not UTF-8; save it as that")?;
    // It would be served as a blob, and hosts read it as text.
    if text.contains('\0') {
        return Err("it has a NUL byte; save it as UTF-8 text".into());
    }
    let fields = parse(extract_yaml(text.strip_prefix('\u{feff}').unwrap_or(text))?)?;
    let name = required(&fields, "name", 64)?;
    let is_word = |word: &str| {
        !word.is_empty() && (word.bytes()).all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
    };
    if !name.split('-').all(is_word) {
        return Err(format!(
            "the name `{name}` must be words of a-z and 0-9 with single hyphens between them"
        ));
    }
    if name != folder {
        return Err(format!(
            "its name is `{name}` and its folder's is `{folder}`; make them the same"
        ));
    }
    required(&fields, "description", 1024)?;
    if fields.get("compatibility").is_some() {
        required(&fields, "compatibility", 500)?;
    }
    Ok(fields)
}

/// The opening line stays, so that an error's line is that of the file.
fn extract_yaml(text: &str) -> Result<&str, &'static str> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let opening = lines.next().filter(|line| is_fence(line));
    let mut end = opening
        .ok_or("its first line must be `---`, with `name` and `description` under it")?
        .len();
    for line in lines {
        if is_fence(line) {
            return Ok(&text[..end]);
        }
        end += line.len();
        if end > MOST_BYTES {
            break;
        }
    }
    Err("its front matter must end with a line `---` within 64 KiB")
}

fn parse(yaml: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MOST_BYTES,
            max_total_scalar_bytes: 2 * MOST_BYTES,
            max_depth: 32,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 10_000 },
        // Hosts compare it with their own reading, by YAML 1.2, where `on` and `no` are text.
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(yaml, options).map_err(|error| {
        format!(
            "its front matter cannot be read as YAML: {error}. A value with `: ` in it needs quotes"
        )
    })
}

fn required<'a>(fields: &'a Value, name: &str, most: usize) -> Result<&'a str, String> {
    let text = fields[name].as_str();
    text.filter(|text| !text.trim().is_empty() && text.chars().count() <= most)
        .ok_or_else(|| {
            format!("its front matter needs `{name}`, as text of 1 to {most} characters")
        })
}
