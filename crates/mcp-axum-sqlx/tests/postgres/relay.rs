//! A pool whose network can go silent.

use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;

use crate::Database;

pub(crate) struct Relay {
    pub(crate) pool: PgPool,
    network: mcp_axum_sql::contract::Relay,
}

impl Relay {
    pub(crate) async fn to(database: &Database) -> Self {
        let options = database.options.clone();
        let server = (
            options.get_host().parse::<std::net::IpAddr>().unwrap(),
            options.get_port(),
        );
        let network = mcp_axum_sql::contract::Relay::to(server.into()).await;
        let options = options.host("127.0.0.1").port(network.address().port());
        let pool = PgPoolOptions::new()
            .max_connections(4)
            .connect_lazy_with(options);
        Self { pool, network }
    }

    pub(crate) fn set_silent(&self, silent: bool) {
        self.network.set_silent(silent);
    }
}
