use std::net::{IpAddr, SocketAddr};

use axum::extract::ConnectInfo;
use http::Extensions;

/// The caller's address, for logs. It is never an identity.
///
/// It is the peer's address, or the one in `X-Forwarded-For` when the peer is a trusted proxy.
/// The server must supply `ConnectInfo<SocketAddr>`, as `mcp_axum::serve` does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ClientAddress(pub IpAddr);

impl ClientAddress {
    pub(crate) fn find(extensions: &Extensions) -> Option<Self> {
        extensions
            .get()
            .copied()
            .or_else(|| peer(extensions).map(Self))
    }
}

pub(crate) fn peer(extensions: &Extensions) -> Option<IpAddr> {
    extensions
        .get::<ConnectInfo<SocketAddr>>()
        .map(|info| info.0.ip().to_canonical())
}
