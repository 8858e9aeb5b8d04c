//! Runs the helpdesk. With no flags it needs no set-up, and prints its users' credentials.

use std::path::PathBuf;
use std::process::ExitCode;

use axum::BoxError;
use clap::Parser;
use helpdesk::desk;
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

/// A helpdesk, over REST and MCP.
#[derive(Parser)]
struct Flags {
    /// Where to listen.
    #[arg(long, default_value = "127.0.0.1:3000")]
    address: String,
    /// Where clients reach it, such as a tunnel's https://HOST [default: its address]
    #[arg(long)]
    origin: Option<String>,
    /// The SQLite file [default: a temporary one]
    #[arg(long)]
    database: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn".into());
    tracing_subscriber::fmt().with_env_filter(filter).init();
    if let Err(error) = run(Flags::parse()).await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run(flags: Flags) -> Result<(), BoxError> {
    let listener = TcpListener::bind(&flags.address)
        .await
        .map_err(|error| format!("--address {}: {error}", flags.address))?;
    let scratch = tempfile::tempdir()?;
    let path = flags.database.unwrap_or(scratch.path().join("helpdesk.db"));
    let db = desk::open_database(&path)
        .await
        .map_err(|error| format!("--database {}: {error}", path.display()))?;

    for user in desk::seed(&db).await? {
        let (name, password, key) = (user.name, user.password, user.api_key);
        println!("{name}: password {password}, API key {key}");
    }
    let own = format!("http://{}", listener.local_addr()?);
    let origin = flags.origin.unwrap_or(own);
    let (app, mcp) = helpdesk::app(db, &origin).await?;
    let origin = origin.trim_end_matches('/');
    println!("URL: {origin}/mcp");
    println!("Console: {origin}/console (log in as staff)");
    Ok(mcp_axum::serve(listener, app, &mcp).await?)
}
