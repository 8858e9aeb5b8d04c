use std::net::{IpAddr, SocketAddr};

use axum::extract::ConnectInfo;
use http::Extensions;

use crate::util::extensions::{ROOM_FOR_14, copy};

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

/// The first extensions of a route's request. The others would bring along the MCP request's path
/// parameters and URI.
pub(crate) fn addresses_only(outer: &Extensions) -> Extensions {
    let mut inner = ROOM_FOR_14.clone();
    copy::<ConnectInfo<SocketAddr>>(outer, &mut inner);
    copy::<ClientAddress>(outer, &mut inner);
    inner
}

pub(crate) fn peer(extensions: &Extensions) -> Option<IpAddr> {
    extensions
        .get::<ConnectInfo<SocketAddr>>()
        .map(|info| info.0.ip().to_canonical())
}
