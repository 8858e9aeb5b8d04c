//! Bounds the queries that one tenant's admins have at the store.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

const AT_ONCE: usize = 2;

/// By tenant. Operators of all tenants share `None`.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<Option<String>, Weak<Semaphore>>>);

impl Turns {
    pub(crate) fn of(&self, tenant: &Option<String>) -> Arc<Semaphore> {
        let mut all = self.0.lock();
        all.get(tenant).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, turns| turns.strong_count() > 0);
            let turns = Arc::new(Semaphore::new(AT_ONCE));
            all.insert(tenant.clone(), Arc::downgrade(&turns));
            turns
        })
    }
}
