/// What of a request's extensions a handler may read. The rest need not be made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reads {
    #[default]
    Nothing,
    Principal,
    /// The headers, and the extensions that every route gets.
    Route,
    Anything,
}
