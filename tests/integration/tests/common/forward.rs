//! For test stores that wrap another.

/// In an `impl Store`, writes the named methods as calls to another store. Its expression may use
/// `?` and `.await`, as in `forward!(self => self.reach().await?; get, count)`.
macro_rules! forward {
    ($self:ident => $inner:expr; $($method:ident),+) => {
        $(forward!(@$method $self $inner);)+
    };
    (@get $self:ident $inner:expr) => {
        forward!(@fn $self $inner, get(key: &'a str) -> Option<mcp_axum::store::Record>);
    };
    (@write $self:ident $inner:expr) => {
        forward!(@fn $self $inner, write(write: &'a mcp_axum::store::Write) -> bool);
    };
    (@count $self:ident $inner:expr) => {
        forward!(@fn $self $inner, count(prefix: &'a str) -> u64);
    };
    (@keys $self:ident $inner:expr) => {
        forward!(@fn $self $inner, keys(prefix: &'a str, after: &'a str, limit: usize) -> Vec<String>);
    };
    (@fn $self:ident $inner:expr, $method:ident($($name:ident: $type:ty),+) -> $output:ty) => {
        fn $method<'a>(&'a $self, $($name: $type),+) -> mcp_axum::store::StoreFuture<'a, $output> {
            Box::pin(async move { $inner.$method($($name),+).await })
        }
    };
}
