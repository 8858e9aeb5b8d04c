//! Makes and fills a request's extensions.

use std::sync::LazyLock;

use http::Extensions;

pub(crate) fn copy<T: Clone + Send + Sync + 'static>(from: &Extensions, to: &mut Extensions) {
    from.get::<T>().cloned().map(|value| to.insert(value));
}

/// An empty map with room for `N`, which is at most 14. A new one holds three, and axum's routing
/// alone takes those. The type has no `with_capacity`, but a clone keeps the capacity.
fn with_room<const N: usize>() -> Extensions {
    let mut extensions = Extensions::new();
    macro_rules! fill {
        ($($size:literal)+) => {$(
            if $size < N {
                extensions.insert([(); $size]);
            }
        )+};
    }
    fill!(0 1 2 3 4 5 6 7 8 9 10 11 12 13);
    extensions.clear();
    extensions
}

/// For a request from a client.
#[cfg(feature = "serve")]
pub(crate) static ROOM_FOR_7: LazyLock<Extensions> = LazyLock::new(with_room::<7>);

/// For a route tool's request.
pub(crate) static ROOM_FOR_14: LazyLock<Extensions> = LazyLock::new(with_room::<14>);
