use std::fmt;

/// Why a document gave no tools. Its text names what is wrong, and where.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The document is broken, or would expand past a limit.
    #[error("the OpenAPI document, at {place}: {problem}")]
    #[non_exhaustive]
    Document {
        /// A JSON pointer such as `#/paths/~1tickets/get`, or a line and column.
        place: String,
        /// What is wrong there.
        problem: String,
    },
    /// An operation that was chosen by name cannot be a tool.
    #[error("{0}")]
    Operation(Skipped),
    /// A choice does not fit the document, such as a tag that no operation has.
    #[error("choosing operations: {problem}")]
    #[non_exhaustive]
    Choice {
        /// What is wrong with it.
        problem: String,
    },
}

impl Error {
    pub(crate) fn document(place: impl Into<String>, problem: impl fmt::Display) -> Self {
        Self::Document {
            place: place.into(),
            problem: problem.to_string(),
        }
    }

    pub(crate) fn choice(problem: impl Into<String>) -> Self {
        Self::Choice {
            problem: problem.into(),
        }
    }
}

/// The same as `Display`, because `main` and `unwrap` print this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An operation that cannot be a tool.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Its method, path and any `operationId`, as in `GET /tickets (list_tickets)`.
    pub operation: String,
    /// Why not.
    pub reason: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cannot be a tool: {}", self.operation, self.reason)
    }
}

/// What stops the reading of one operation.
#[derive(Clone)]
pub(crate) enum Fault {
    /// The document is at fault, and nothing is built from it.
    Broken { place: String, problem: String },
    /// The document may be right, but a tool cannot do what it says.
    Unsupported(String),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Broken { place, problem } => Self::Document { place, problem },
            Fault::Unsupported(reason) => match reason
                .strip_prefix("at ")
                .and_then(|it| it.split_once(", "))
            {
                Some((place, problem)) => Self::document(place, problem),
                None => Self::document("#", reason),
            },
        }
    }
}
