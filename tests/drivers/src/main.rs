//! A server on each database driver. See README.md.

mod app;
mod contract;
mod database;
mod diesel_async;
mod floor;
mod sea_orm;
mod sqlx;
mod tokio_postgres;

use database::{Database, Settings};
use tracing_subscriber::EnvFilter;

type Failure = Box<dyn std::error::Error + Send + Sync>;

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("TESTBED_{name}"))
        .ok()
        .filter(|value| !value.is_empty())
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(false)
        .init();
    let settings = Settings {
        url: variable("STORE").ok_or("set TESTBED_STORE")?,
        pool_size: variable("POOL").map_or(Ok(24), |size| size.parse())?,
        prepares: variable("PREPARED").is_some(),
    };
    let driver = variable("DRIVER").ok_or("set TESTBED_DRIVER")?;
    match (driver.as_str(), settings.is_sqlite()) {
        ("sqlx-0.9", false) => run::<sqlx::v0_9::Postgres>(settings).await,
        ("sqlx-0.9", true) => run::<sqlx::v0_9::Sqlite>(settings).await,
        ("sqlx-0.8", false) => run::<sqlx::v0_8::Postgres>(settings).await,
        ("sqlx-0.8", true) => run::<sqlx::v0_8::Sqlite>(settings).await,
        ("sea-orm", _) => run::<sea_orm::SeaOrm>(settings).await,
        ("diesel-async", false) => run::<diesel_async::Deadpool>(settings).await,
        ("diesel-async-bb8", false) => run::<diesel_async::Bb8>(settings).await,
        ("tokio-postgres", false) => run::<tokio_postgres::TokioPostgres>(settings).await,
        _ => Err(format!("TESTBED_DRIVER: there is no driver `{driver}` for this database").into()),
    }
}

async fn run<D: Database>(settings: Settings) -> Result<(), Failure> {
    settings.create_tables().await?;
    match std::env::args().nth(1).as_deref() {
        None => app::serve::<D>(settings).await,
        Some("contract") => contract::check::<D>(settings).await,
        Some("migrations") => {
            let steps = settings.dialect().migrations();
            steps
                .iter()
                .for_each(|step| println!("-- {}{}", step.name, step.sql));
            Ok(())
        }
        Some(other) => Err(format!("`{other}` is not `contract` or `migrations`").into()),
    }
}
