//! A map of callers, which forgets the idle ones as it grows.

use std::hash::Hash;
use std::ops::{Deref, DerefMut};

use super::FastMap;

/// It is not swept while it has fewer than `MIN` entries.
#[derive(Debug)]
pub(crate) struct SweptMap<K, V, const MIN: usize = 4096> {
    entries: FastMap<K, V>,
    sweep_at: usize,
}

impl<K: Eq + Hash, V, const MIN: usize> SweptMap<K, V, MIN> {
    /// Drops the entries that are not in use, if the map has doubled since the last sweep. So a
    /// sweep before each insertion costs a constant on average.
    pub(crate) fn sweep(&mut self, mut is_in_use: impl FnMut(&K, &V) -> bool) {
        if self.entries.len() >= self.sweep_at {
            self.entries.retain(|key, value| is_in_use(key, value));
            self.sweep_at = MIN.max(2 * self.entries.len());
        }
    }
}

impl<K, V, const MIN: usize> Default for SweptMap<K, V, MIN> {
    fn default() -> Self {
        Self {
            entries: FastMap::default(),
            sweep_at: MIN,
        }
    }
}

impl<K, V, const MIN: usize> Deref for SweptMap<K, V, MIN> {
    type Target = FastMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

impl<K, V, const MIN: usize> DerefMut for SweptMap<K, V, MIN> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_within_twice_the_entries_in_use_and_keeps_them() {
        let (mut map, mut checks) = (SweptMap::<u32, (), 8>::default(), 0);
        for key in 0..1000 {
            map.sweep(|key, ()| {
                checks += 1;
                *key < 100
            });
            map.insert(key, ());
            assert!(map.len() <= 200);
        }
        assert!((0..100).all(|key| map.contains_key(&key)));
        assert!(checks <= 2000);
    }
}
