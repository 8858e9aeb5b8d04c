//! What trusted proxies say about a request.

use std::net::{IpAddr, SocketAddr};

use http::{Extensions, HeaderMap};
use ipnet::IpNet;

use crate::wire::{ClientAddress, peer};

#[derive(Debug, Clone, Default)]
pub(super) struct Proxies(pub(super) Vec<IpNet>);

impl Proxies {
    fn contain(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address))
    }

    /// The client behind the peer, if the peer is a trusted proxy.
    pub(super) fn client(
        &self,
        headers: &HeaderMap,
        extensions: &Extensions,
    ) -> Option<ClientAddress> {
        if self.0.is_empty() {
            return None;
        }
        let mut client = peer(extensions).filter(|peer| self.contain(*peer))?;
        // Each proxy appends the address that it saw. All left of the first stranger is its own word.
        for hop in last_to_first(headers, "x-forwarded-for") {
            let address = hop
                .parse::<IpAddr>()
                .or_else(|_| hop.parse::<SocketAddr>().map(|socket| socket.ip()));
            let Ok(address) = address else { break };
            client = address.to_canonical();
            if !self.contain(client) {
                break;
            }
        }
        Some(ClientAddress(client))
    }
}

pub(super) fn last_to_first<'a>(
    headers: &'a HeaderMap,
    name: &'static str,
) -> impl Iterator<Item = &'a str> {
    headers
        .get_all(name)
        .iter()
        .rev()
        .flat_map(|value| value.to_str().unwrap_or_default().rsplit(','))
        .map(str::trim)
}
