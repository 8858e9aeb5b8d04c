//! Makes and fills a request's extensions.

use std::sync::LazyLock;

use http::Extensions;

pub(crate) fn copy<T: Clone + Send + Sync + 'static>(from: &Extensions, to: &mut Extensions) {
    from.get::<T>().cloned().map(|value| to.insert(value));
}

/// An empty map with room for 14. A new one holds three, and axum's routing alone takes those. The
/// type has no `with_capacity`, but a clone keeps the capacity.
pub(crate) static ROOM_FOR_14: LazyLock<Extensions> = LazyLock::new(|| {
    let mut extensions = Extensions::new();
    macro_rules! fill {
        ($($size:literal)+) => {$(extensions.insert([(); $size]);)+};
    }
    fill!(0 1 2 3 4 5 6 7 8 9 10 11 12 13);
    extensions.clear();
    extensions
});
