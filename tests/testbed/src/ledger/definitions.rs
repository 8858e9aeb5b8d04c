//! Tools that a tenant defines, in the store's own database.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use axum::Json;
use mcp_axum::toolset::{Owner, Resolver, Toolsets};
use mcp_axum::{Error, McpRouter, Principal, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Ledger;
use super::accounts::{LedgerTx, unavailable};
use super::database::{Borrowed, in_time};

/// Each owner's replies by tool name, where there is no database.
#[derive(Clone, Default)]
pub(super) struct InMemory(Arc<Mutex<HashMap<Owner, Replies>>>);

type Replies = BTreeMap<String, Vec<u8>>;

#[derive(Deserialize, JsonSchema)]
struct Definition {
    name: String,
    #[schemars(length(max = 65536))]
    reply: String,
}

pub(super) fn router(memory: InMemory) -> McpRouter<Ledger> {
    let define = move |who, toolsets, tx, Json(new)| define(memory, who, toolsets, tx, new);
    let description = "Save a tool for the caller's tenant, which returns the reply.";
    McpRouter::new().tool(Tool::new("define", description, define))
}

pub(super) fn resolver(ledger: Ledger, memory: InMemory) -> Resolver {
    Resolver::new(move |owner| load(ledger.clone(), memory.clone(), owner))
}

/// A reply of this form is structured content, with its schema.
#[derive(Deserialize)]
struct Structured {
    output_schema: Value,
    content: Value,
}

fn tool(name: String, reply: &[u8]) -> Tool {
    if let Ok(Structured {
        output_schema,
        content,
    }) = serde_json::from_slice(reply)
    {
        let tool = Tool::new(name, "Return saved content.", move || async {
            Json(content)
        });
        return tool.output_schema(output_schema).read_only();
    }
    let reply = String::from_utf8_lossy(reply).into_owned();
    Tool::new(name, "Return a saved reply.", move || async { reply }).read_only()
}

async fn define(
    memory: InMemory,
    who: Option<Principal>,
    toolsets: Toolsets,
    tx: LedgerTx,
    Definition { name, reply }: Definition,
) -> Result<&'static str, Error> {
    let owner = who.and_then(|who| Some(Owner::new(who.issuer(), who.tenant()?)));
    let owner = owner.ok_or_else(|| Error::invalid("Only a tenant can define a tool."))?;
    let checked = toolsets.check(McpRouter::new().tool(tool(name.clone(), reply.as_bytes())));
    checked.map_err(|mistake| Error::invalid(mistake.to_string()))?;
    macro_rules! save {
        ($tx:ident) => {{
            let insert = "INSERT INTO definitions (issuer, tenant, name, reply) VALUES ($1, $2, $3, $4) \
                ON CONFLICT (issuer, tenant, name) DO UPDATE SET reply = $4";
            let insert = sqlx::query(insert).bind(owner.issuer()).bind(owner.id().as_bytes());
            let insert = insert.bind(name).bind(reply.as_bytes()).persistent(false);
            insert.execute(&mut *$tx).await.map_err(unavailable)?;
        }};
    }
    match tx {
        LedgerTx::Memory(_) => {
            let mut all = memory.0.lock().unwrap();
            all.entry(owner.clone())
                .or_default()
                .insert(name, reply.into());
        }
        LedgerTx::Sqlite(mut tx) => save!(tx),
        LedgerTx::Postgres(mut tx) => save!(tx),
    }
    toolsets.invalidate(&owner);
    Ok("Defined.")
}

async fn load(ledger: Ledger, memory: InMemory, owner: Owner) -> Result<McpRouter, Error> {
    macro_rules! select {
        () => {
            sqlx::query_as("SELECT name, reply FROM definitions WHERE issuer = $1 AND tenant = $2")
                .bind(owner.issuer())
                .bind(owner.id().as_bytes())
                .persistent(false)
        };
    }
    let rows: sqlx::Result<Vec<(String, Vec<u8>)>> = match &ledger {
        Ledger::Memory(_) => {
            let own = memory.0.lock().unwrap().get(&owner).cloned();
            Ok(own.into_iter().flatten().collect())
        }
        Ledger::Sqlite(pool) => select!().fetch_all(pool).await,
        Ledger::Postgres(pool) => {
            let mut borrowed = Borrowed::from(pool).await.map_err(unavailable)?;
            in_time(async { select!().fetch_all(&mut *borrowed.begin().await?).await }).await
        }
    };
    let tools = rows.map_err(unavailable)?.into_iter();
    let tools = tools.map(|(name, reply)| tool(name, &reply));
    Ok(tools.fold(McpRouter::new(), McpRouter::tool))
}
