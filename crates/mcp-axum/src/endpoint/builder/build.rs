//! From the builder's settings to the endpoint.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use axum::routing::MethodRouter;
use tokio::runtime::Handle;

use super::McpBuilder;
use crate::approval::Approvals;
use crate::auth::{ProtectedResource, TokenScopes};
use crate::dispatch::Server;
use crate::endpoint::Mcp;
use crate::endpoint::mcp::Stack;
use crate::endpoint::revoke::refusing_revoked;
use crate::error::{BuildError, name_a_store};
use crate::host::{Attachment, Host};
use crate::layers::{BearerLayer, BodyLimitLayer, OriginLayer, VersionLayer};
use crate::routing::McpRouter;
use crate::runtime::{Runtime, Sealer};
use crate::util::digest;

impl McpBuilder {
    /// Checks the settings and the router, and makes the endpoint.
    pub fn build(mut self, mut router: McpRouter) -> Result<Mcp, BuildError> {
        self.check()?;
        let (path, origin) = (route_path(&self.path)?, self.origin_layer()?);
        for plugin in &self.plugins {
            self.settings.revisions.extend(plugin.revisions_at(&path));
        }
        if let Some(bearer) = &self.bearer {
            self.settings.scopes = TokenScopes::of(bearer.resource(), self.login.is_some());
            self.settings.resource = bearer.resource().map(|it| it.url().to_owned());
        }
        let card = self.card_route(&path)?;
        #[cfg(feature = "search")]
        if let Some(search) = self.search {
            router = search.install(&mut self.settings, router)?;
        }
        let body_limit = BodyLimitLayer::new(&self.settings.limits);

        let sealing_key = self.sealing_key.unwrap_or_else(|| digest::random().into());
        let sealer = Sealer::new(sealing_key, self.accepted_keys);
        let verifier = self.bearer.as_ref().and_then(BearerLayer::verifier);
        let runtime = Runtime::new(
            self.settings,
            self.server_info.to_string(),
            self.backends,
            self.controls,
            sealer,
            verifier.clone(),
        );
        let issuers = verifier
            .as_ref()
            .map_or(0, |verifier| verifier.issuers().len().max(1));
        if issuers + usize::from(self.login.is_some()) > 1 {
            runtime.tenant_names.set_ambiguous();
        }

        let host = Host {
            runtime: runtime.clone(),
            server: Arc::default(),
            path: path.as_str().into(),
        };
        let (mut transports, mut on_revoke) = (Vec::new(), Vec::new());
        let mut webhook_sources = Vec::new();
        for plugin in self.plugins {
            let added: Attachment = plugin.attach(host.clone())?;
            router = router.merge(added.router);
            for (path, transport) in added.transports {
                transports.push((route_path(&path)?, transport));
            }
            on_revoke.extend(added.on_revoke);
            webhook_sources.extend(added.webhook_sources);
        }
        let server = Server::new(runtime, router, self.resolver, webhook_sources)?;
        host.server.get_or_init(|| Arc::downgrade(&server));
        if let Some(page) = self.approval_page {
            page.attach(Approvals {
                runtime: server.runtime.clone(),
            });
        }
        let at_endpoint = transports.iter().position(|(at, _)| *at == path);
        let older = at_endpoint.map(|place| transports.remove(place).1);
        let version = VersionLayer::of_endpoint(&server.runtime, older);
        if let Some(login) = self.login {
            let bearer = self.bearer.unwrap_or_else(BearerLayer::refusing_all);
            self.bearer = Some(bearer.with_login(login));
        }
        let bearer = self.bearer.map(|layer| {
            let Runtime {
                store, settings, ..
            } = &*server.runtime;
            let layer = layer.remembering_proofs(store.clone(), &settings.limits);
            let layer = layer.with_operations_of(&server.runtime);
            refusing_revoked(layer.mounted_at(&path), &server.runtime)
        });
        // Read at the start, so that an outage before the first request turns nobody away.
        if let Some(tokio) = Handle::try_current()
            .ok()
            .filter(|_| server.runtime.awaits_switches())
        {
            let runtime = server.runtime.clone();
            tokio.spawn(async move { runtime.follow_switches().await });
        }
        server.resume(&server.catalogue.entries());
        let of_verifier = verifier.as_ref().and_then(|verifier| verifier.endpoints());
        for endpoints in server
            .runtime
            .store
            .endpoints()
            .into_iter()
            .chain(of_verifier)
        {
            endpoints.add(&server);
        }
        Mcp::new(
            server,
            Stack {
                path,
                origin,
                bearer,
                metadata_at_root: self.metadata_at_root,
                card,
                body_limit,
                version,
                transports,
                on_revoke,
            },
        )
    }

    fn check(&self) -> Result<(), BuildError> {
        self.check_no_setter_is_repeated()?;
        self.settings.limits.check()?;
        self.check_controls()?;
        if self.settings.keep_alive < Duration::from_millis(1) {
            return Err(BuildError::setting(
                "keep_alive",
                "it must be at least 1 ms",
            ));
        }
        if self.settings.page_size == 0 {
            return Err(BuildError::setting(
                "page_size",
                "a page must hold at least one entry",
            ));
        }
        self.check_needs()?;
        if self.sealing_key.is_none() && self.backends.store.is_shared() {
            let problem = "instances that share a store must share a key, or one cannot open what another sealed; set it";
            return Err(BuildError::setting("sealing_key", problem));
        }
        Ok(())
    }

    /// Refuses a setting that is on without the store or the principals that it needs.
    fn check_needs(&self) -> Result<(), BuildError> {
        let (settings, controls) = (&self.settings, &self.controls);
        let has_approvals = self.approval_page.is_some();
        let need_a_store = [
            ("activity", controls.activity.is_some()),
            ("switches", controls.has_switches),
            ("revocable", settings.revocable),
            ("approvals", has_approvals),
        ];
        if let Some((setter, _)) = need_a_store.into_iter().find(|(_, is_on)| *is_on)
            && !settings.has_named_store
        {
            return Err(BuildError::setting("store", name_a_store(setter)));
        }
        let need_a_principal = [
            (
                "tenant_limits",
                "a tenant comes from",
                controls.tenant_limits.is_some(),
            ),
            ("toolsets", "a toolset belongs to", self.resolver.is_some()),
            ("approvals", "an approval belongs to", has_approvals),
        ];
        if let Some((setter, why, _)) = need_a_principal.into_iter().find(|(.., is_on)| *is_on)
            && !settings.policy.authenticates
        {
            let problem = format!(
                "{why} a principal, and the endpoint has none; add `.auth(…)` or `.login(…)`"
            );
            return Err(BuildError::setting(setter, problem));
        }
        Ok(())
    }

    fn check_no_setter_is_repeated(&self) -> Result<(), BuildError> {
        let mut called = HashSet::new();
        let Some(&setter) = self.called.iter().find(|it| !called.insert(**it)) else {
            return Ok(());
        };
        let fix = match setter {
            "auth" => {
                "give one verifier; an `OAuth` takes several issuers, and `login` can read API keys beside it"
            }
            "login" => "give one function that tries each kind of credential",
            "sealing_key" => "give further keys to `accept_sealing_key`",
            "limits" | "legacy" | "events" | "toolsets" => "combine the two values into one",
            _ => "remove one of the calls",
        };
        let problem = format!("it is set twice, and the first would be lost; {fix}");
        Err(BuildError::setting(setter, problem))
    }

    fn card_route(&mut self, path: &str) -> Result<Option<(String, MethodRouter)>, BuildError> {
        let Some(card) = self.card.take() else {
            return Ok(None);
        };
        let resource = self.bearer.as_ref().and_then(BearerLayer::resource);
        let url = resource.map(ProtectedResource::url);
        let route = card.publish(&self.server_info, url, &self.settings.revisions)?;
        Ok(Some((route_path(&format!("{path}/server-card"))?, route)))
    }

    fn origin_layer(&self) -> Result<OriginLayer, BuildError> {
        let (origin, policy) = (self.origin.clone()?, self.settings.policy);
        if let Some(host) = origin
            .public_host()
            .filter(|_| !policy.authenticates && !policy.allows_anonymous)
        {
            let problem = format!(
                "anyone who can reach `{host}` could call every tool; add `.auth(…)` or `.login(…)`, or `.anonymous()` if that is meant"
            );
            return Err(BuildError::setting("allow_host", problem));
        }
        match self.bearer.as_ref().and_then(BearerLayer::resource) {
            Some(resource) => origin.allow_host(resource.host()),
            None => Ok(origin),
        }
    }
}

/// A path as axum routes it, with no slash at its end unless it is the root.
fn route_path(path: &str) -> Result<String, BuildError> {
    let segments: Vec<_> = path
        .trim()
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    let is_literal = |segment: &&str| {
        segment
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte))
            && !matches!(*segment, "." | "..")
    };
    if !segments.iter().all(is_literal) {
        let problem = format!(
            "`{path}` must be a plain path such as `/mcp`; for a path with parameters, `nest` the router under it"
        );
        return Err(BuildError::setting("path", problem));
    }
    Ok(format!("/{}", segments.join("/")))
}
