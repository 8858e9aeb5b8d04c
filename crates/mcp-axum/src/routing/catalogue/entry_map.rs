//! Entries by name, in a hash trie whose copies share their nodes.
//!
//! A change copies one short path, so it costs the same in a catalogue of any size.

use std::hash::BuildHasher;
use std::sync::Arc;

use super::Entry;

const BITS: u32 = 4;
const WIDTH: usize = 1 << BITS;
/// The entries at which a leaf splits.
const FULL: usize = 16;

#[derive(Clone, Default)]
pub(super) struct EntryMap {
    hasher: foldhash::fast::RandomState,
    root: Node,
}

/// Each with the hash of its name.
type Leaf = Vec<(u64, Arc<Entry>)>;

#[derive(Clone)]
enum Node {
    Leaf(Leaf),
    Branch(Box<[Arc<Node>; WIDTH]>),
}

impl Default for Node {
    fn default() -> Self {
        Self::Leaf(Leaf::new())
    }
}

/// `used` is how many bits of the hash the branches above have taken.
fn child(hash: u64, used: u32) -> usize {
    (hash >> used) as usize % WIDTH
}

impl EntryMap {
    pub(super) fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        let (hash, mut node, mut used) = (self.hasher.hash_one(name), &self.root, 0);
        loop {
            match node {
                Node::Branch(children) => node = &children[child(hash, used)],
                Node::Leaf(leaf) => {
                    let found =
                        (leaf.iter()).find(|(its, it)| *its == hash && *it.spec.name == *name);
                    return found.map(|(_, entry)| entry);
                }
            }
            used += BITS;
        }
    }

    /// No other entry may have its name.
    pub(super) fn insert(&mut self, entry: Arc<Entry>) {
        let hash = self.hasher.hash_one(&*entry.spec.name);
        self.root.leaf_mut(hash, 0).push((hash, entry));
    }

    pub(super) fn remove(&mut self, name: &str) {
        let leaf = self.root.leaf_mut(self.hasher.hash_one(name), 0);
        leaf.retain(|(_, entry)| *entry.spec.name != *name);
    }

    /// In no order.
    pub(super) fn to_vec(&self) -> Vec<Arc<Entry>> {
        let (mut all, mut unread) = (Vec::new(), vec![&self.root]);
        while let Some(node) = unread.pop() {
            match node {
                Node::Leaf(leaf) => all.extend(leaf.iter().map(|(_, entry)| entry.clone())),
                Node::Branch(children) => unread.extend(children.iter().map(Arc::as_ref)),
            }
        }
        all
    }
}

impl Node {
    fn leaf_mut(&mut self, hash: u64, used: u32) -> &mut Leaf {
        if let Self::Leaf(leaf) = self
            && leaf.len() >= FULL
            && used < u64::BITS
        {
            let mut leaves: [Leaf; WIDTH] = Default::default();
            for (hash, entry) in leaf.drain(..) {
                leaves[child(hash, used)].push((hash, entry));
            }
            *self = Self::Branch(Box::new(leaves.map(|leaf| Arc::new(Self::Leaf(leaf)))));
        }
        match self {
            Self::Leaf(leaf) => leaf,
            Self::Branch(children) => {
                Arc::make_mut(&mut children[child(hash, used)]).leaf_mut(hash, used + BITS)
            }
        }
    }
}
