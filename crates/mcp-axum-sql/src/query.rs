//! A statement and its rows, in the three types that the store's tables use.

use crate::error::SqlError;

/// One statement, whose parameters are `$1`, `$2` and so on, in any order and any number of times.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Query<'a> {
    /// The statement. It is the library's own text, and holds no input.
    pub sql: &'a str,
    /// Send each with its type, since the statement may not show it.
    pub params: &'a [Param<'a>],
    /// The type of each column of the result.
    pub columns: &'a [Kind],
    /// Whether the connection may keep the statement prepared. Behind a pooler it may not.
    pub keep: bool,
}

impl<'a> Query<'a> {
    pub(crate) fn new(sql: &'a str, params: &'a [Param<'a>], columns: &'a [Kind]) -> Self {
        let keep = true;
        Self {
            sql,
            params,
            columns,
            keep,
        }
    }

    /// For a statement that is seldom run, or whose best plan depends on its parameters.
    pub(crate) fn once(self) -> Self {
        Self {
            keep: false,
            ..self
        }
    }

    /// Makes a row, by reading each column from its index and type.
    pub fn read_row<E>(
        &self,
        mut read: impl FnMut(usize, Kind) -> Result<Option<Cell>, E>,
    ) -> Result<Row, E> {
        let cells = (0..).zip(self.columns).map(|(at, kind)| read(at, *kind));
        cells.collect::<Result<_, _>>().map(Row)
    }
}

/// The value of a parameter.
#[derive(Debug, Clone, Copy)]
pub enum Param<'a> {
    /// A `bigint`.
    Int(i64),
    /// A `text`.
    Text(&'a str),
    /// A `bytea`, or SQLite's `BLOB`.
    Bytes(&'a [u8]),
}

impl Param<'_> {
    /// A count or a time, cut to what a `bigint` holds.
    pub(crate) fn number(number: impl TryInto<i64>) -> Self {
        Self::Int(number.try_into().unwrap_or(i64::MAX))
    }
}

/// The type of a column.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    /// A `bigint`.
    Int,
    /// A `text`.
    Text,
    /// A `bytea`, or SQLite's `BLOB`.
    Bytes,
}

/// The value of a column that is not null.
#[derive(Debug)]
pub enum Cell {
    /// A `bigint`.
    Int(i64),
    /// A `text`.
    Text(String),
    /// A `bytea`, or SQLite's `BLOB`.
    Bytes(Vec<u8>),
}

/// A row of a result, from [`Query::read_row`].
#[derive(Debug)]
pub struct Row(Vec<Option<Cell>>);

impl Row {
    /// The row of a statement that always gives one.
    pub(crate) fn only(mut rows: Vec<Self>) -> Result<Self, SqlError> {
        rows.pop()
            .ok_or_else(|| SqlError::new("a statement gave no row"))
    }

    pub(crate) fn is_null(&self, at: usize) -> bool {
        self.0[at].is_none()
    }

    pub(crate) fn int(&self, at: usize) -> Result<i64, SqlError> {
        match self.0[at] {
            Some(Cell::Int(number)) => Ok(number),
            _ => Err(wrong_type(at)),
        }
    }

    pub(crate) fn text(&mut self, at: usize) -> Result<String, SqlError> {
        match self.0[at].take() {
            Some(Cell::Text(text)) => Ok(text),
            _ => Err(wrong_type(at)),
        }
    }

    pub(crate) fn bytes(&mut self, at: usize) -> Result<Vec<u8>, SqlError> {
        match self.0[at].take() {
            Some(Cell::Bytes(bytes)) => Ok(bytes),
            _ => Err(wrong_type(at)),
        }
    }
}

fn wrong_type(at: usize) -> SqlError {
    SqlError::new(format!(
        "column {at} is null, or not of the type that was asked for"
    ))
}
