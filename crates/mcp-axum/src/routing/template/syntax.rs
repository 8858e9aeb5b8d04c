//! From a template's text to a regular expression.

pub(super) struct Variable {
    pub(super) name: String,
    /// Set for an exploded variable, which is a list.
    pub(super) list_separator: Option<char>,
}

#[derive(Default)]
pub(super) struct CompiledTemplate {
    /// It has one group for each of `path`, in order, and one among them for the whole query.
    pub(super) pattern: String,
    pub(super) path: Vec<Variable>,
    pub(super) query: Vec<Variable>,
    /// How many of `path` come before the query's group.
    pub(super) query_position: Option<usize>,
    pub(super) literal_length: usize,
}

const QUERY_LAST: &str = "`{?…}` and `{&…}` must come last, or just before the fragment";

pub(super) fn compile(template: &str) -> Result<CompiledTemplate, String> {
    let mut compiled = CompiledTemplate {
        pattern: "^".to_owned(),
        ..CompiledTemplate::default()
    };
    let mut pieces = template.split('{');
    compiled.literal(pieces.next().unwrap_or_default(), template)?;
    for piece in pieces {
        let (expression, literal) = piece.split_once('}').ok_or("a `{` is not closed")?;
        compiled.expression(expression, template)?;
        compiled.literal(literal, template)?;
    }
    compiled.end_query(true, template)?;
    compiled.pattern.push('$');
    Ok(compiled)
}

fn has_literal_query(template: &str) -> bool {
    template.replace("{?", "").contains('?')
}

/// The pattern for one character of a value: any that expansion would not have percent-encoded
/// in it and that does not start a later part of the template.
fn value_character(
    operator: Option<char>,
    template: &str,
    also_stop: Option<char>,
    is_segments: bool,
) -> String {
    let has = |text| template.contains(text);
    let is_reserved = matches!(operator, Some('+' | '#'));
    let stops = [
        ('/', !is_reserved && !is_segments),
        (';', !is_reserved && has("{;")),
        (
            '&',
            !is_reserved && (has("{&") || has_literal_query(template)),
        ),
        ('?', !is_reserved || (operator == Some('+') && has("{?"))),
        (
            '#',
            !is_reserved || (operator == Some('+') && (has("{?") || has("{#"))),
        ),
    ];
    let stops: String = stops
        .into_iter()
        .filter_map(|(stop, applies)| applies.then_some(stop))
        .chain(also_stop)
        .collect();
    format!(r"[^\n{}]", regex::escape(&stops))
}

impl CompiledTemplate {
    fn literal(&mut self, text: &str, template: &str) -> Result<(), String> {
        if text.contains('}') {
            return Err("a `}` closes nothing".to_owned());
        }
        if !text.is_empty() {
            self.end_query(text.starts_with('#'), template)?;
        }
        self.literal_length += text.len();
        self.pattern.push_str(&regex::escape(text));
        Ok(())
    }

    /// Writes the group for the query's variables, if there are any and it is not yet written.
    fn end_query(&mut self, may_end: bool, template: &str) -> Result<(), String> {
        if self.query.is_empty() || self.query_position.is_some() {
            return Ok(());
        }
        if !may_end {
            return Err(QUERY_LAST.to_owned());
        }
        // `{?a}{&b}` without `a` expands to `&b=…`.
        let start = match (has_literal_query(template), template.contains("{&")) {
            (true, _) => "&",
            (false, true) => "[?&]",
            (false, false) => "[?]",
        };
        self.pattern.push_str(&format!("(?:{start}([^#]*))?"));
        self.query_position = Some(self.path.len());
        Ok(())
    }

    fn expression(&mut self, expression: &str, template: &str) -> Result<(), String> {
        let operator = expression
            .chars()
            .next()
            .filter(|first| "+#./;?&".contains(*first));
        let separator = operator
            .filter(|operator| "./;".contains(*operator))
            .unwrap_or(',');
        let names: Vec<_> = expression[operator.map_or(0, char::len_utf8)..]
            .split(',')
            .collect();
        for (index, name) in names.iter().enumerate() {
            let variable = self.variable(name.trim(), separator)?;
            if matches!(operator, Some('?' | '&')) {
                if self.query_position.is_some() {
                    return Err(QUERY_LAST.to_owned());
                }
                self.query.push(variable);
                continue;
            }
            self.end_query(operator == Some('#'), template)?;
            let is_list = variable.list_separator.is_some();
            let neighbour = (names.len() > 1 && !is_list).then_some(separator);
            let value = value_character(operator, template, neighbour, is_list && separator == '/');
            // Lazy, so that in `{name}{.ext}` the later variable gets its part.
            self.pattern.push_str(&match operator {
                Some(';') if is_list => return Err("`{;name*}` is not supported".to_owned()),
                Some(';') => format!(r"(?:;{}(?:=|\b)({value}*))?", regex::escape(&variable.name)),
                Some('#') if index == 0 => format!("(?:#({value}*))?"),
                Some('.' | '/') => format!("(?:[{separator}]({value}*))?"),
                _ if index == 0 => format!("({value}+?)"),
                _ => format!("(?:,({value}*))?"),
            });
            self.path.push(variable);
        }
        Ok(())
    }

    fn variable(&self, text: &str, separator: char) -> Result<Variable, String> {
        let name = text.strip_suffix('*').unwrap_or(text);
        if name.contains(':') {
            return Err(format!(
                "`{text}` keeps only a prefix of its value, so a URI cannot give the value back"
            ));
        }
        // RFC 6570 has no `-` in names, but published templates do.
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if !name.starts_with(is_word) || !name.chars().all(|c| is_word(c) || "-.".contains(c)) {
            return Err(format!(
                "`{text}` is not a variable name of letters, digits, `_`, `-` and `.`"
            ));
        }
        if self
            .path
            .iter()
            .chain(&self.query)
            .any(|other| other.name == name)
        {
            return Err(format!("the variable `{name}` appears twice"));
        }
        Ok(Variable {
            name: name.to_owned(),
            list_separator: text.ends_with('*').then_some(separator),
        })
    }
}
