//! One request of an operator who has been let in.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use mcp_axum::operations::{Operations, SwitchInfo};
use mcp_axum::{Error, Handle, Handles};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::operator::Operator;
use crate::params::Params;

const LONGEST_FORM: usize = 64 << 10;

pub(crate) struct Visit {
    /// Limited to the operator's tenant.
    pub(crate) operations: Operations,
    pub(crate) operator: Operator,
    pub(crate) params: Params,
    pub(crate) handles: Handles,
    pub(crate) turns: Arc<Semaphore>,
}

/// The secret in each form. It is sealed, so it needs no store.
#[derive(Serialize, Deserialize)]
struct Ticket;

impl Handle for Ticket {
    const PURPOSE: &'static str = "mcp-axum-console form";
    const LIFETIME: Duration = Duration::from_hours(12);
}

impl Visit {
    pub(crate) fn sees_all_tenants(&self) -> bool {
        self.operator.tenant.is_none()
    }

    pub(crate) fn ticket(&self) -> Result<String, Error> {
        self.handles.seal(&Ticket)
    }

    /// The fields of a form that this operator was given.
    pub(crate) async fn form(&self, body: Body) -> Option<Params> {
        let form = Params::parse(&to_bytes(body, LONGEST_FORM).await.ok()?);
        self.handles.open::<Ticket>(form.get("ticket")?).ok()?;
        Some(form)
    }

    pub(crate) async fn switches(&self) -> Result<Vec<SwitchInfo>, Error> {
        match self.operations.has_switches() {
            true => self.operations.switches().await,
            false => Ok(Vec::new()),
        }
    }

    /// Runs a query when it is this tenant's turn.
    pub(crate) async fn in_turn<T>(&self, query: impl Future<Output = T>) -> T {
        let _turn = self.turns.acquire().await;
        query.await
    }
}
