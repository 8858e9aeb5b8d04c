/// A name that nobody can guess, as the hex digits of `N` random bytes.
pub(crate) fn random<const N: usize>() -> String {
    hex::encode(mcp_axum::store::record::random::<N>())
}
