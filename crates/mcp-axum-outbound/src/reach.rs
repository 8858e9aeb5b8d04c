//! Which URLs and addresses may be called. Nothing here touches the network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{Ipv4Net, Ipv6Net};
use url::{Host, Url};

use crate::Error;

pub(crate) const NOT_PUBLIC: Error = Error::Refused("the host's address is not public");

/// Where a client may connect. Plain HTTP goes only to loopback.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// For URLs that a stranger supplied.
    Public,
    /// For development and tests.
    PublicAndLoopback,
    /// For URLs that the operator chose. Connections stay open, and `HTTPS_PROXY` is heeded.
    Anywhere,
}

impl Reach {
    /// Applies the rules that need no lookup. A name's addresses are checked at each connection.
    pub fn check(self, url: &str) -> Result<Url, Error> {
        let url = Url::parse(url).map_err(|_| Error::Refused("it is not a URL"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::Refused("the URL holds a user name or password"));
        }
        let may_be_plain = self != Self::Public && is_loopback(&url);
        if !(url.scheme() == "https" || url.scheme() == "http" && may_be_plain) {
            return Err(Error::Refused("the URL must use https"));
        }
        // The connector does not ask the resolver about an address.
        match url.host() {
            Some(Host::Ipv4(address)) if !self.permits(address.into()) => Err(NOT_PUBLIC),
            Some(Host::Ipv6(address)) if !self.permits(address.into()) => Err(NOT_PUBLIC),
            _ => Ok(url),
        }
    }

    pub(crate) fn permits(self, address: IpAddr) -> bool {
        match self {
            Self::Public => is_public(address),
            Self::PublicAndLoopback => is_public(address) || address.is_loopback(),
            Self::Anywhere => true,
        }
    }
}

/// Whether the URL's host is `localhost` or a loopback address.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

const fn v4([a, b, c, d]: [u8; 4], prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

const SPECIAL_V4: [Ipv4Net; 15] = [
    v4([0, 0, 0, 0], 8),        // this host
    v4([10, 0, 0, 0], 8),       // private
    v4([100, 64, 0, 0], 10),    // carrier NAT
    v4([127, 0, 0, 0], 8),      // loopback
    v4([168, 63, 129, 16], 32), // Azure's host agent
    v4([169, 254, 0, 0], 16),   // link-local, with the clouds' metadata
    v4([172, 16, 0, 0], 12),    // private
    v4([192, 0, 0, 0], 24),     // protocol assignments
    v4([192, 0, 2, 0], 24),     // documentation
    v4([192, 88, 99, 0], 24),   // 6to4 relays
    v4([192, 168, 0, 0], 16),   // private
    v4([198, 18, 0, 0], 15),    // benchmarks
    v4([198, 51, 100, 0], 24),  // documentation
    v4([203, 0, 113, 0], 24),   // documentation
    v4([224, 0, 0, 0], 3),      // multicast, reserved and broadcast
];
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
const SPECIAL_V6: [Ipv6Net; 4] = [
    v6(0x2001, 0, 23),     // protocol assignments, with Teredo
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x2002, 0, 16),     // 6to4
    v6(0x3fff, 0, 20),     // documentation
];
/// How a network with only IPv6 reaches the IPv4 address in the last four bytes.
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !SPECIAL_V4.iter().any(|net| net.contains(&address)),
        IpAddr::V6(address) if NAT64.contains(&address) => {
            let [.., a, b, c, d] = address.octets();
            is_public([a, b, c, d].into())
        }
        IpAddr::V6(address) => {
            GLOBAL_V6.contains(&address) && !SPECIAL_V6.iter().any(|net| net.contains(&address))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_are_permitted() {
        let public = "1.1.1.1 100.128.0.1 172.32.0.1 223.255.255.255 2606:4700::1 ::ffff:1.1.1.1 \
            64:ff9b::1.1.1.1";
        let other = "0.0.0.0 10.1.2.3 100.100.100.200 127.9.9.9 168.63.129.16 169.254.169.254 \
            172.31.255.255 192.0.0.192 192.168.0.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 \
            ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 \
            2002:a00:1:: fd00:ec2::254 fe80::1 fec0::1 ff02::1";
        for (addresses, expected) in [(public, true), (other, false)] {
            for text in addresses.split_whitespace() {
                let address = text.parse().unwrap();
                assert_eq!(Reach::Public.permits(address), expected, "{text}");
                let relaxed = Reach::PublicAndLoopback.permits(address);
                assert_eq!(relaxed, expected || address.is_loopback(), "{text}");
            }
        }
    }

    #[test]
    fn an_address_is_known_in_any_spelling() {
        let hosts = "127.1 2130706433 0x7f.0.0.1 0177.0.0.1 127.0.0.1. %31%32%37.0.0.1 ①②⑦.0.0.1 \
            [::ffff:7f00:1] [0:0::1] 0";
        for host in hosts.split_whitespace() {
            let checked = Reach::Public.check(&format!("https://{host}/a"));
            assert_eq!(checked, Err(NOT_PUBLIC), "{host}");
        }
    }

    #[test]
    fn plain_http_is_for_loopback_where_that_is_allowed() {
        for reach in [Reach::Public, Reach::PublicAndLoopback, Reach::Anywhere] {
            assert!(reach.check("https://client.example/a").is_ok());
            let local = reach.check("http://127.0.0.1:8/a");
            assert_eq!(local.is_ok(), reach != Reach::Public);
            for url in [
                "http://client.example/a",
                "http://localhost.client.example/a",
                "https://user@client.example/a",
                "ftp://127.0.0.1/a",
                "file:///a",
                "/a",
            ] {
                assert!(reach.check(url).is_err(), "{url}");
            }
        }
    }
}
