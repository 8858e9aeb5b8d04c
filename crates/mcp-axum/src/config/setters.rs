//! The macro with which each crate declares its limits.

/// Declares limits as [`Limits`](crate::Limits) has them: a struct with a default and a setter for
/// each, and a private `first_zero` that names a limit which is zero.
///
/// ```
/// mcp_axum::host::limits! {
///     /// The limits of a plugin.
///     pub struct QueueLimits;
///
///     /// The messages that wait. 100.
///     length: usize = 100,
/// }
///
/// assert_eq!(QueueLimits::default().length(0).first_zero(), Some("length"));
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __limits {
    (
        $(#[$about:meta])+
        pub struct $limits:ident;
        $($(#[$doc:meta])+ $name:ident: $type:ty = $default:expr,)+
    ) => {
        $(#[$about])+
        #[derive(Debug, Clone)]
        pub struct $limits {
            $(pub(crate) $name: $type,)+
        }

        impl Default for $limits {
            fn default() -> Self {
                Self { $($name: $default,)+ }
            }
        }

        impl $limits {
            $(
                $(#[$doc])+
                #[must_use]
                pub fn $name(mut self, limit: $type) -> Self {
                    self.$name = limit;
                    self
                }
            )+

            fn first_zero(&self) -> Option<&'static str> {
                let all = [$((stringify!($name), self.$name == <$type>::default()),)+];
                all.into_iter().find_map(|(name, is_zero)| is_zero.then_some(name))
            }
        }
    };
}

pub use __limits as define_limits;
