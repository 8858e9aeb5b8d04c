//! What a list of tools costs a model, and which limits of clients it passes.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

/// Tokenizers differ, so a count is an estimate.
const BYTES_PER_TOKEN: usize = 4;
const HEAVIEST: usize = 5;
const MOST_TOOLS: usize = 128;
const LONGEST_DESCRIPTION: usize = 2048;

/// What one client or directory asks of a list.
struct Limit {
    client: &'static str,
    rule: &'static str,
    fix: &'static str,
    /// Whether a tool passes it, given how many are listed before it.
    is_passed_by: fn(&Value, usize) -> bool,
}

const LIMITS: [Limit; 4] = [
    Limit {
        client: "Copilot",
        rule: "takes at most 128 tools",
        fix: "list fewer, or put them behind search",
        is_passed_by: |_, before| before >= MOST_TOOLS,
    },
    Limit {
        client: "Claude Code",
        rule: "cuts a description at 2,048 characters",
        fix: "shorten it",
        is_passed_by: |tool, _| {
            let description = tool["description"].as_str().unwrap_or_default();
            description.chars().count() > LONGEST_DESCRIPTION
        },
    },
    Limit {
        client: "Claude's directory",
        rule: "asks for a title, and `readOnlyHint` or `destructiveHint`",
        fix: "write them out",
        is_passed_by: |tool, _| {
            let has_title = tool["title"].is_string() || tool["annotations"]["title"].is_string();
            !has_title || !(has_hint(tool, "readOnlyHint") || has_hint(tool, "destructiveHint"))
        },
    },
    Limit {
        client: "OpenAI's directory",
        rule: "asks for `readOnlyHint`, `destructiveHint` and `openWorldHint`",
        fix: "write them out",
        is_passed_by: |tool, _| {
            let hints = ["readOnlyHint", "destructiveHint", "openWorldHint"];
            !hints.iter().all(|hint| has_hint(tool, hint))
        },
    },
];

fn has_hint(tool: &Value, hint: &str) -> bool {
    tool["annotations"][hint].is_boolean()
}

/// The size of a list. Its text is one line.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ListSize {
    /// How many tools it has.
    pub tools: usize,
    /// Of their JSON, with no spacing.
    pub bytes: usize,
    /// An estimate: one for four bytes.
    pub tokens: usize,
    /// The five largest tools, the largest first.
    pub heaviest: Vec<ToolSize>,
    /// The limits of clients that it passes.
    pub passed_limits: Vec<PassedLimit>,
}

/// The size of one tool.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ToolSize {
    /// The tool's name.
    pub name: String,
    /// An estimate, as for the list.
    pub tokens: usize,
}

/// A client's limit, and the tools that pass it. Its text is one line.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct PassedLimit {
    /// Whose limit it is.
    pub client: &'static str,
    /// What that client does.
    pub rule: &'static str,
    /// What to do about it.
    pub fix: &'static str,
    /// The names of the tools.
    pub tools: Vec<String>,
}

impl ListSize {
    /// Counts one more entry of `tools/list`.
    pub fn add(&mut self, tool: &Value) {
        let name = tool["name"].as_str().unwrap_or_default().to_owned();
        for limit in LIMITS
            .iter()
            .filter(|it| (it.is_passed_by)(tool, self.tools))
        {
            let Limit {
                client, rule, fix, ..
            } = *limit;
            let tools = vec![name.clone()];
            match self.passed_limits.iter_mut().find(|it| it.rule == rule) {
                Some(passed) => passed.tools.extend(tools),
                None => self.passed_limits.push(PassedLimit {
                    client,
                    rule,
                    fix,
                    tools,
                }),
            }
        }
        let bytes = tool.to_string().len();
        self.tools += 1;
        self.bytes += bytes;
        self.tokens = self.bytes.div_ceil(BYTES_PER_TOKEN);
        let tokens = bytes.div_ceil(BYTES_PER_TOKEN);
        let place = self.heaviest.partition_point(|it| it.tokens >= tokens);
        self.heaviest.insert(place, ToolSize { name, tokens });
        self.heaviest.truncate(HEAVIEST);
    }
}

impl fmt::Display for ListSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "about {} tokens for {}", self.tokens, count(self.tools))?;
        for (place, ToolSize { name, tokens }) in self.heaviest.iter().enumerate() {
            let joint = if place == 0 { "; the heaviest:" } else { "," };
            write!(f, "{joint} `{name}` {tokens}")?;
        }
        Ok(())
    }
}

impl fmt::Display for PassedLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED: usize = 3;
        let Self {
            client,
            rule,
            fix,
            tools,
        } = self;
        let names = tools[..tools.len().min(NAMED)].join("`, `");
        let more = if tools.len() > NAMED { ", …" } else { "" };
        write!(
            f,
            "{client} {rule}; {fix}. It affects {}: `{names}`{more}",
            count(tools.len())
        )
    }
}

fn count(tools: usize) -> String {
    format!("{tools} tool{}", if tools == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tool(name: &str, description: &str) -> Value {
        let hints = json!({"readOnlyHint": true, "destructiveHint": false, "openWorldHint": false});
        json!({"name": name, "title": "T", "description": description, "annotations": hints})
    }

    fn passed(size: &ListSize) -> Vec<(&str, String)> {
        let limits = size.passed_limits.iter();
        limits.map(|it| (it.client, it.tools.join(" "))).collect()
    }

    #[test]
    fn a_limit_is_passed_only_beyond_its_number() {
        let mut size = ListSize::default();
        (0..128).for_each(|_| size.add(&tool("fits", &"é".repeat(2048))));
        assert_eq!(passed(&size), []);
        size.add(&tool("long", &"a".repeat(2049)));
        size.add(&json!({"name": "bare"}));
        let expected = [
            ("Copilot", "long bare"),
            ("Claude Code", "long"),
            ("Claude's directory", "bare"),
            ("OpenAI's directory", "bare"),
        ];
        assert_eq!(passed(&size), expected.map(|(a, b)| (a, b.to_owned())));
    }

    #[test]
    fn the_heaviest_come_first() {
        let mut size = ListSize::default();
        for length in [3, 7, 1, 5, 2, 6] {
            // 11 bytes and the name.
            size.add(&json!({"name": "n".repeat(4 * length + 1)}));
        }
        let tokens: Vec<_> = size.heaviest.iter().map(|it| it.tokens).collect();
        assert_eq!((size.tokens, tokens), (42, vec![10, 9, 8, 6, 5]));
    }
}
