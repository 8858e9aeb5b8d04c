//! The server that the conformance suite, the system tests and the benchmark drive over HTTP.
//!
//! It uses only the library's public API. `README.md` lists its settings and tools.

mod admin;
mod api_keys;
mod bench;
mod catalogue;
mod conformance;
mod console;
mod floor;
mod ledger;
mod long_replies;
mod machines;
mod notes;
mod oauth;
mod older;
mod openapi;
mod operations;
mod quotas;
mod searched;
mod settings;
mod sign_in;
mod single_page;
mod skills;
mod tickets;
mod timed;
mod tools;
mod typed;

use axum::Router;
use axum::routing::{get, post};
use mcp_axum::search::Search;
use mcp_axum::{Mcp, McpBuilder, SealingKey};
use mcp_axum_signin::SignIn;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

use crate::settings::Settings;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .init();
    let metrics = PrometheusBuilder::new().install_recorder()?;
    let upkeep = metrics.clone();
    // Without this the recorder keeps every sample until it is scraped.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            upkeep.run_upkeep();
        }
    });

    let settings = Settings::from_env()?;
    let listener = TcpListener::bind(&settings.address).await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    let sign_in = sign_in::start(&settings, &url).await?;
    let builder = configure(&settings, &url, sign_in.as_ref()).await?;
    let (mcp, extra_routes) = match settings::variable("FILLERS") {
        Some(count) => bench::endpoint(builder, count.parse()?).await?,
        None if settings.tickets => tickets::endpoint(builder)?,
        None => (
            endpoint(builder, &settings, sign_in.as_ref()).await?,
            Router::new(),
        ),
    };

    let extra_routes = match settings::variable("FLOOR_STORE") {
        Some(url) => extra_routes.merge(ledger::floor::routes(&url).await?),
        None => extra_routes,
    };

    let issuer = match &sign_in {
        Some(sign_in) => admin::Issuer::Own(sign_in.clone()),
        None => admin::Issuer::Outside(settings.issuer.clone().unwrap_or_default()),
    };
    let app = Router::new()
        .merge(admin::routes(&mcp, issuer))
        .merge(operations::routes(&mcp))
        .merge(console::routes(&mcp))
        .route("/health", mcp.readiness_route())
        .route("/stats", get(timed::stats))
        .route("/metrics", get(async move || render(&metrics)))
        .route("/floor", post(floor::echo))
        .route("/floor/later", floor::later())
        .merge(extra_routes)
        .merge(sign_in::routes(sign_in.as_ref()))
        .merge(mcp.router())
        .merge(mcp.metadata_router());
    println!("listening on {url}");
    let server = mcp_axum::serve(listener, app, &mcp);
    match settings::variable("CONNECTIONS") {
        Some(cap) => server.connections(cap.parse()?).await?,
        None => server.await?,
    }
    Ok(())
}

async fn endpoint(
    builder: McpBuilder,
    settings: &Settings,
    sign_in: Option<&SignIn>,
) -> Result<Mcp, Failure> {
    let (builder, ledger, resolver) =
        ledger::open(builder, settings.store.as_deref(), sign_in).await?;
    let builder = builder.revocable().switches();
    if let Some(path) = &settings.openapi {
        // With `TESTBED_SCOPES`, each operation that writes needs a scope from its document.
        let tools = match settings::variable("SCOPES") {
            Some(_) => openapi::tools(path)?,
            None => openapi::tools(path)?.any_signed_in_caller(),
        };
        return Ok(builder.build(tools)?);
    }
    if let Some(path) = settings::variable("TOOLS") {
        return searched::endpoint(builder, &path);
    }
    let builder = builder.narrow_by_url().search(Search::new().pin_all());
    let builder = match settings.issuer.is_some() || settings.sign_in || settings.api_keys {
        true => builder.toolsets(resolver),
        false => builder,
    };
    let router = tools::router()
        .merge(timed::router().toolset("timed"))
        .merge(notes::router())
        .merge(typed::router())
        .merge(conformance::router())
        .merge(skills::router()?)
        .merge(ledger.toolset("ledger"));
    let router = if settings.issuer.is_some() || settings.sign_in {
        router.merge(tools::protected())
    } else {
        router.merge(tools::unreachable_without_oauth())
    };
    Ok(builder.build(router.any_signed_in_caller())?)
}

/// The library's metrics, and the runtime's count of tasks, by which a test sees a leak.
fn render(metrics: &PrometheusHandle) -> String {
    let tasks = tokio::runtime::Handle::current()
        .metrics()
        .num_alive_tasks();
    format!(
        "# TYPE tokio_alive_tasks gauge\ntokio_alive_tasks {tasks}\n\n{}",
        metrics.render()
    )
}

async fn configure(
    settings: &Settings,
    url: &str,
    sign_in: Option<&SignIn>,
) -> Result<McpBuilder, Failure> {
    let mut builder = Mcp::builder("testbed", "1.0.0");
    builder = settings.hosts.iter().fold(builder, McpBuilder::allow_host);
    builder = settings
        .origins
        .iter()
        .fold(builder, McpBuilder::allow_origin);
    match (sign_in, &settings.issuer) {
        (Some(sign_in), _) => builder = builder.auth(sign_in.verifier()),
        (None, Some(issuer)) => {
            let resource = settings.resource.as_deref().unwrap_or(url);
            builder = builder.auth(oauth::verifier(issuer, resource).await?);
        }
        (None, None) if settings.api_keys => {}
        (None, None) => builder = builder.anonymous(),
    }
    if settings.api_keys {
        builder = builder.login(api_keys::login);
    }
    if let Some(interval) = settings.keep_alive {
        builder = builder.keep_alive(interval);
    }
    if let Some(key) = &settings.state_key {
        builder = builder.sealing_key(key.parse::<SealingKey>()?);
    }
    builder = operations::configure(quotas::configure(builder, settings).await?)?;
    Ok(if settings.legacy {
        older::serve(builder, settings)
    } else {
        builder
    })
}
