//! The drivers' contract, on an empty database.

use std::net::SocketAddr;

use mcp_axum_sql::contract;
use url::Url;

use crate::Failure;
use crate::database::{Database, Settings};

pub async fn check<D: Database>(settings: Settings) -> Result<(), Failure> {
    let settings = Settings {
        pool_size: 4,
        ..settings
    };
    contract::check(D::open(&settings).await?.1).await;
    if !settings.is_sqlite() {
        let url = Url::parse(&settings.url)?;
        let open = async |relay: SocketAddr| {
            let mut url = url.clone();
            url.set_port(Some(relay.port())).unwrap();
            let settings = Settings {
                url: url.into(),
                ..settings
            };
            D::open(&settings).await.unwrap().1
        };
        contract::check_outages(url.socket_addrs(|| Some(5432))?[0], open).await;
    }
    println!("The driver keeps the contract.");
    Ok(())
}
