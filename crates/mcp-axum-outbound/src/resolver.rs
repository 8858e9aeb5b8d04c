//! The check of a name's addresses. The connector uses the very addresses that were checked, so a
//! name cannot change its answer in between.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::reach::NOT_PUBLIC;

type LookupFuture = Pin<Box<dyn Future<Output = io::Result<Vec<SocketAddr>>> + Send>>;
pub(crate) type Lookup = Arc<dyn Fn(String) -> LookupFuture + Send + Sync>;

pub(crate) fn system() -> Lookup {
    Arc::new(|name| Box::pin(async { Ok(tokio::net::lookup_host((name, 0)).await?.collect()) }))
}

pub(crate) struct CheckingResolver<F> {
    pub(crate) lookup: Lookup,
    pub(crate) permits: F,
}

impl<F: Fn(IpAddr) -> bool + Copy + Send + Sync + 'static> Resolve for CheckingResolver<F> {
    fn resolve(&self, name: Name) -> Resolving {
        let (found, permits) = ((self.lookup)(name.as_str().to_owned()), self.permits);
        Box::pin(async move {
            let addresses = found.await?;
            if !addresses.iter().all(|address| permits(address.ip())) {
                return Err(NOT_PUBLIC.into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}
