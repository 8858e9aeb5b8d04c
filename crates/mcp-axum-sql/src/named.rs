/// Defines a driver's own name for [`SqlStore`](crate::SqlStore), such as `PgStore`. The driver's
/// crate adds `new`, which takes its pool.
#[macro_export]
macro_rules! named_store {
    ($(#[$attribute:meta])* $name:ident, $dialect:ident) => {
        $(#[$attribute])*
        #[derive(Debug, Clone)]
        pub struct $name($crate::SqlStore);

        impl $name {
            /// The SQL that makes the store's tables, for an app whose role cannot.
            pub fn migrations() -> Vec<$crate::Migration> {
                $crate::Dialect::$dialect.migrations()
            }

            /// Limits each operation, with its wait for other transactions and for a connection.
            /// The default is 10 s.
            #[must_use]
            pub fn timeout(self, timeout: std::time::Duration) -> Self {
                Self(self.0.timeout(timeout))
            }

            /// Limits one caller's open transactions on this instance. Behind a pooler the default
            /// is 3, and elsewhere a caller can have all but an eighth of them.
            #[must_use]
            pub fn transactions_per_caller(self, most: usize) -> Self {
                Self(self.0.transactions_per_caller(most))
            }
        }

        impl AsRef<$crate::SqlStore> for $name {
            fn as_ref(&self) -> &$crate::SqlStore {
                &self.0
            }
        }

        const _: () = {
            use std::sync::Arc;

            use $crate::__store::journal::Journal;
            use $crate::__store::{
                Bus, Capacity, Endpoints, Record, Store, StoreFuture, Transaction, Write,
            };

            // A method that is left out would fall back to its slower default.
            #[deny(clippy::missing_trait_methods)]
            impl Store for $name {
                fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
                    self.0.get(key)
                }

                fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool> {
                    self.0.write(write)
                }

                fn count<'a>(&'a self, prefix: &'a str) -> StoreFuture<'a, u64> {
                    self.0.count(prefix)
                }

                fn keys<'a>(
                    &'a self,
                    prefix: &'a str,
                    after: &'a str,
                    limit: usize,
                ) -> StoreFuture<'a, Vec<String>> {
                    self.0.keys(prefix, after, limit)
                }

                fn records<'a>(
                    &'a self,
                    prefix: &'a str,
                    after: &'a str,
                    limit: usize,
                ) -> StoreFuture<'a, Vec<(String, Record)>> {
                    self.0.records(prefix, after, limit)
                }

                fn write_all<'a>(&'a self, writes: &'a [Write]) -> StoreFuture<'a, bool> {
                    self.0.write_all(writes)
                }

                fn is_shared(&self) -> bool {
                    self.0.is_shared()
                }

                fn bus(&self) -> Option<Arc<dyn Bus>> {
                    self.0.bus()
                }

                fn begin(&self) -> StoreFuture<'_, Option<Box<dyn Transaction>>> {
                    self.0.begin()
                }

                fn begin_with<'a>(
                    &'a self,
                    write: &'a Write,
                ) -> StoreFuture<'a, Option<(Box<dyn Transaction>, bool)>> {
                    self.0.begin_with(write)
                }

                fn capacity(&self) -> Capacity {
                    self.0.capacity()
                }

                fn journal(&self) -> Option<Arc<dyn Journal>> {
                    self.0.journal()
                }

                fn endpoints(&self) -> Option<&Endpoints> {
                    self.0.endpoints()
                }
            }
        };
    };
}
