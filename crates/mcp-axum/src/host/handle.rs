use std::any::Any;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::config::ReplyMode;
use crate::dispatch::Server;
use crate::error::Error;
use crate::routing::UrlFilter;
use crate::runtime::Runtime;
use crate::util::clock::bounded;

/// An endpoint, as a [`Plugin`](super::Plugin) sees it. Its clones are the same host.
///
/// It does not keep the endpoint's handlers alive, so a handler can hold it.
#[derive(Debug, Clone)]
pub struct Host {
    pub(crate) runtime: Arc<Runtime>,
    /// Set when `build` has compiled the router.
    pub(crate) server: Arc<OnceLock<Weak<Server>>>,
    pub(crate) path: Arc<str>,
}

/// Settings.
impl Host {
    /// Where the endpoint is routed, such as `/mcp`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The server's name, version, title and icons, as a JSON object.
    pub fn server_info(&self) -> &str {
        &self.runtime.server_info
    }

    /// Whether callers can have a principal.
    pub fn authenticates(&self) -> bool {
        self.runtime.settings.policy.authenticates
    }

    /// See [`McpBuilder::reply_mode`](crate::McpBuilder::reply_mode).
    pub fn reply_mode(&self) -> ReplyMode {
        self.runtime.settings.reply_mode
    }

    /// The longest silence that a stream may have.
    pub fn keep_alive(&self) -> Duration {
        bounded(self.runtime.settings.keep_alive)
    }

    /// How long a client has to answer a question.
    pub fn input_time(&self) -> Duration {
        bounded(self.runtime.settings.limits.input_time)
    }

    /// The pairs of a URL's query by which it asks for fewer tools.
    pub fn narrowing<'a>(&self, uri: &'a http::Uri) -> impl Iterator<Item = &'a str> {
        let query = uri.query().filter(|_| self.runtime.settings.narrows_by_url);
        UrlFilter::pairs_in(query.unwrap_or_default())
    }

    /// Whether callers with no principal are let in.
    pub fn allows_anonymous(&self) -> bool {
        self.runtime.settings.policy.allows_anonymous
    }
}

/// The plugin's own life.
impl Host {
    /// Lets [`UnitOfWork::plugin_state`](super::UnitOfWork::plugin_state) find `state` by its type,
    /// for as long as it lives.
    pub fn register(&self, state: &Arc<impl Any + Send + Sync>) {
        let state = Arc::downgrade(state);
        self.runtime.plugin_states.write().push(state);
    }

    /// Fires when a shutdown starts.
    pub fn closing(&self) -> &CancellationToken {
        &self.runtime.quotas.closing
    }

    /// Starts a task that a shutdown waits a moment for.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }

    /// Runs a write of several steps to its end, even if the caller hangs up.
    pub async fn finish<T: Send + 'static>(
        &self,
        steps: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        self.runtime.finish(steps).await
    }
}
