//! Switches, as every instance follows them.
//!
//! Each switch that is off is a record under `switch:`, and every change rewrites `switches:version`.
//! An instance keeps them all in memory, so a call makes no round trip and an outage lifts none.

mod changing;
mod switch;
mod table;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::{ArcSwap, Guard};
use http::StatusCode;
pub(crate) use switch::SwitchRecord;
pub use switch::{Switch, SwitchInfo, Target};
pub(crate) use table::SwitchTable;
use tokio::sync::{Mutex, OnceCell, watch};
use tokio::time::timeout;

use crate::auth::Principal;
use crate::config::{Kind, Spec};
use crate::error::Error;
use crate::runtime::{Audience, Runtime, Topic};
use crate::store::{Store, StoreError, Table};
use crate::util::repeats::warn_repeated;

/// The version is also read this often, in case a message on the bus was lost.
const POLL: Duration = Duration::from_secs(2);
const PAGE: usize = 1000;

#[derive(Default)]
pub(crate) struct Switchboard {
    table: ArcSwap<SwitchTable>,
    is_loaded: AtomicBool,
    /// The version that `table` was read at. It is locked during a read.
    version: Mutex<Option<i64>>,
    /// Changes after each read by the task that follows the store.
    reads: OnceCell<watch::Receiver<()>>,
    /// The current minute, and how many changes each tenant has made in it.
    changes: parking_lot::Mutex<(u64, HashMap<String, u32>)>,
}

impl Switchboard {
    pub(crate) fn table(&self) -> Guard<Arc<SwitchTable>> {
        self.table.load()
    }

    /// Refuses what a switch stops. With no `entry`, that is a client or a tenant.
    pub(crate) fn check(&self, who: Option<&Principal>, entry: Option<&Spec>) -> Result<(), Error> {
        let table = self.table();
        (table.stopping(who, entry)).map_or(Ok(()), |switch| Err(switch.refusal()))
    }
}

fn records(store: &dyn Store) -> Table<'_, SwitchRecord> {
    Table::new(store, "switch:")
}

/// Only the version of its one record matters.
fn versions(store: &dyn Store) -> Table<'_, ()> {
    Table::new(store, "switches:")
}

const VERSION: &str = "version";

impl Runtime {
    pub(crate) fn switchboard(&self) -> Result<&Switchboard, Error> {
        let off =
            || Error::internal("switches are off; add `.switches()` to every instance's builder");
        self.switches.as_ref().ok_or_else(off)
    }

    #[inline]
    pub(crate) fn check_switches(
        &self,
        who: Option<&Principal>,
        entry: Option<&Spec>,
    ) -> Result<(), Error> {
        (self.switches.as_ref()).map_or(Ok(()), |board| board.check(who, entry))
    }

    /// For an agent that takes its token to one of the app's own routes.
    pub(crate) fn check_switches_on_route(
        self: &Arc<Self>,
        who: Option<&Principal>,
    ) -> Result<(), Error> {
        if self.awaits_switches() {
            let runtime = self.clone();
            tokio::spawn(async move { runtime.follow_switches().await });
            return Err(Error::not_now(
                "store_unavailable",
                "the switches have not been read yet",
            ));
        }
        self.check_switches(who, None).map_err(|off| {
            Error::refusal(
                "switched_off",
                StatusCode::FORBIDDEN,
                off.code(),
                off.message(),
            )
        })
    }

    /// Whether requests must wait for [`follow_switches`](Self::follow_switches).
    #[inline]
    pub(crate) fn awaits_switches(&self) -> bool {
        (self.switches.as_ref()).is_some_and(|board| !board.is_loaded.load(SeqCst))
    }

    /// Reads the switches at first use, and from then on keeps up with them.
    pub(crate) async fn follow_switches(self: &Arc<Self>) -> Result<(), Error> {
        let Some(board) = self
            .switches
            .as_ref()
            .filter(|it| !it.reads.initialized() || self.awaits_switches())
        else {
            return Ok(());
        };
        let start = async || {
            let (has_read, reads) = watch::channel(());
            tokio::spawn(follow(Arc::downgrade(self), has_read));
            reads
        };
        let mut reads = board.reads.get_or_init(start).await.clone();
        reads.mark_unchanged();
        if self.awaits_switches() {
            let _ = reads.changed().await;
        }
        match self.awaits_switches() {
            true => Err(StoreError::new("the switches cannot be read").into()),
            false => Ok(()),
        }
    }

    /// Catches up with the store, and tells subscribers whose lists have changed.
    pub(crate) async fn read_switches(&self) -> Result<(), Error> {
        let (board, store) = (self.switchboard()?, &*self.store);
        let mut known = board.version.lock().await;
        let version = versions(store).get(VERSION).await?.map(|row| row.version);
        if *known != version {
            let (mut all, mut after) = (Vec::new(), String::new());
            loop {
                let page = records(store).rows(&after, PAGE).await?;
                // A page can be short before the last, if a record goes while it is read.
                let Some((last, _)) = page.last() else { break };
                after.clone_from(last);
                all.extend(page.into_iter().map(|(_, row)| row.value));
            }
            let new = Arc::new(SwitchTable::new(all));
            self.announce_switches(&board.table.swap(new.clone()), &new);
            *known = version;
        }
        board.is_loaded.store(true, SeqCst);
        Ok(())
    }

    fn announce_switches(&self, old: &SwitchTable, new: &SwitchTable) {
        let [old, new]: [HashSet<_>; 2] =
            [old, new].map(|table| table.all().map(|it| &it.switch).collect());
        for switch in old.symmetric_difference(&new) {
            let audience = switch
                .tenant_name()
                .map_or(Audience::ALL, Audience::tenant_named);
            for kind in [Kind::Tool, Kind::Prompt, Kind::Resource] {
                self.hub.publish_locally(Topic::list(kind).of(audience));
            }
        }
    }
}

/// Like a lease, this takes no turn among the background work, which could make it late.
async fn follow(runtime: Weak<Runtime>, has_read: watch::Sender<()>) {
    let Some(first) = runtime.upgrade() else {
        return;
    };
    let changes = first.hub.watch_for_cache(Topic::switches());
    // The poll covers the time until the bus is heard.
    tokio::spawn(async move { first.hub.listen().await });
    while let Some(runtime) = runtime.upgrade() {
        if let Err(error) = runtime.read_switches().await {
            warn_repeated("changes to switches cannot be read; trying again", &error);
        }
        drop(runtime);
        has_read.send_replace(());
        let _ = timeout(POLL, changes.changed()).await;
    }
}
