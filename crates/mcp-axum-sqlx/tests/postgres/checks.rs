//! The store on PostgreSQL. Takes the URL of an empty database, and gives each check a schema.

mod bus;
#[path = "../common/mod.rs"]
mod common;
mod isolation;
mod outage;
mod relay;
mod store;

use mcp_axum_sqlx::PgStore;
use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};

type Db = sqlx::Postgres;
type DbStore = PgStore;

/// An empty schema.
struct Database {
    options: PgConnectOptions,
    schema: String,
}

impl Database {
    async fn new(schema: &str) -> Self {
        let url = std::env::args().nth(1).expect("usage: postgres-checks URL");
        let options: PgConnectOptions = url.parse().expect("a PostgreSQL URL");
        let options = options
            .options([("search_path", schema)])
            .application_name(schema);
        let database = Self {
            options,
            schema: schema.to_owned(),
        };
        common::run(&database.pool(1), &format!("CREATE SCHEMA {schema}")).await;
        database
    }

    fn pool(&self, size: u32) -> PgPool {
        PgPoolOptions::new()
            .max_connections(size)
            .connect_lazy_with(self.options.clone())
    }
}

async fn check(name: &str, check: impl AsyncFnOnce(Database)) {
    check(Database::new(name).await).await;
    println!("ok {name}");
}

macro_rules! shared {
    ($($module:ident::$check:ident,)*) => {
        $(check(stringify!($check), common::$module::$check).await;)*
    };
}

macro_rules! own {
    ($($module:ident::$check:ident,)*) => {
        $(check(stringify!($check), $module::$check).await;)*
    };
}

async fn the_others() {
    common::shared_checks!(shared);
    own!(
        store::keeps_the_contract_when_serializable,
        store::a_transaction_does_not_wait_for_a_key,
        store::an_abandoned_write_never_lands,
        store::commits_durably_where_the_default_is_not_to,
        store::has_the_server_notice_a_vanished_machine,
        store::starts_without_the_right_to_create,
        store::fails_in_time_when_the_server_goes_silent,
        store::schemas_are_separate_stores,
        store::an_ignored_error_is_no_success,
        isolation::a_handler_sets_it_with_a_statement,
        isolation::an_idempotent_handler_sets_it_with_isolate,
        isolation::a_serialization_failure_is_retried_at_once,
        bus::ends_when_its_connection_is_ended,
        bus::ends_when_the_pool_closes,
    );
}

#[tokio::main]
async fn main() {
    // All but the last mostly wait.
    tokio::join!(
        async {
            own!(outage::a_handler_on_a_dead_connection_is_ended,);
        },
        async {
            own!(outage::an_outage_soon_after_another_is_noticed,);
        },
        async {
            own!(bus::refuses_to_listen_where_it_hears_nothing,);
        },
        async {
            own!(bus::ends_when_the_server_goes_silent,);
        },
        async {
            own!(bus::outlives_a_quiet_spell,);
        },
        the_others(),
    );
}
