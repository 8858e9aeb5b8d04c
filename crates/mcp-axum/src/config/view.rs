//! The view of an MCP App, as it is declared.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};

/// An HTML page in which a host shows a tool's results. Give it to [`Tool::view`](crate::Tool::view).
///
/// The host runs it in a sandbox that reaches no origin but those allowed here. An origin is
/// written as `https://example.com` or `https://*.example.com`, with any port.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct View {
    pub(crate) uri: String,
    pub(crate) html: Arc<Cow<'static, str>>,
    /// The members of its list entry.
    pub(crate) listing: Value,
}

/// A feature of the browser that a [`View`] can ask for. The host may refuse it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Permission {
    /// The camera.
    Camera,
    /// The microphone.
    Microphone,
    /// The device's location.
    Geolocation,
    /// Writing to the clipboard.
    ClipboardWrite,
}

impl View {
    /// A whole HTML document, served at a URI such as `ui://orders/chart.html`.
    pub fn new(uri: impl Into<String>, html: impl Into<Cow<'static, str>>) -> Self {
        let uri = uri.into();
        let listing = json!({
            "name": uri.trim_start_matches("ui://"),
            "mimeType": "text/html;profile=mcp-app",
            "_meta": {"ui": {"csp": {}}},
        });
        Self {
            uri,
            html: Arc::new(html.into()),
            listing,
        }
    }

    /// Sets the name that people see.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.listing["title"] = title.into().into();
        self
    }

    /// Says what the view shows.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.listing["description"] = description.into().into();
        self
    }

    /// Allows `fetch` and WebSockets to an origin.
    pub fn allow_connect(self, origin: impl AsRef<str>) -> Self {
        self.allow("connectDomains", origin.as_ref())
    }

    /// Allows scripts, styles, images, fonts and media from an origin.
    pub fn allow_assets(self, origin: impl AsRef<str>) -> Self {
        self.allow("resourceDomains", origin.as_ref())
    }

    /// Allows frames from an origin.
    pub fn allow_frames(self, origin: impl AsRef<str>) -> Self {
        self.allow("frameDomains", origin.as_ref())
    }

    /// Allows an origin in the page's `<base>`.
    pub fn allow_base(self, origin: impl AsRef<str>) -> Self {
        self.allow("baseUriDomains", origin.as_ref())
    }

    /// Asks for a feature of the browser.
    pub fn permission(mut self, permission: Permission) -> Self {
        let name = match permission {
            Permission::Camera => "camera",
            Permission::Microphone => "microphone",
            Permission::Geolocation => "geolocation",
            Permission::ClipboardWrite => "clipboardWrite",
        };
        self.ui()["permissions"][name] = json!({});
        self
    }

    /// Asks to run at a fixed domain, in the form that the host documents.
    pub fn domain(mut self, domain: impl Into<String>) -> Self {
        self.ui()["domain"] = domain.into().into();
        self
    }

    /// Says whether the host should draw a border and a background. Unless told, hosts differ.
    pub fn border(mut self, border: bool) -> Self {
        self.ui()["prefersBorder"] = border.into();
        self
    }

    fn ui(&mut self) -> &mut Value {
        &mut self.listing["_meta"]["ui"]
    }

    fn allow(mut self, directive: &str, origin: &str) -> Self {
        let origin = origin.trim().trim_end_matches('/').to_ascii_lowercase();
        match &mut self.ui()["csp"][directive] {
            Value::Array(origins) => origins.push(origin.into()),
            none => *none = json!([origin]),
        }
        self
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let path = self.uri.strip_prefix("ui://").unwrap_or_default();
        if path.is_empty() || path.contains(['{', '}']) {
            return Err("its URI must be one such as `ui://orders/chart.html`".to_owned());
        }
        if self.html.trim().is_empty() {
            return Err("its HTML is empty".to_owned());
        }
        let policy = self.listing["_meta"]["ui"]["csp"].as_object();
        let lists = policy.into_iter().flat_map(|policy| policy.values());
        let origins = lists.filter_map(Value::as_array).flatten();
        match origins.filter_map(Value::as_str).find(|it| !is_origin(it)) {
            Some(origin) => Err(format!(
                "`{origin}` must be one origin, such as `https://example.com` or `https://*.example.com`, with no path"
            )),
            None => Ok(()),
        }
    }
}

/// Hosts paste an origin into a `Content-Security-Policy`, where a space or a `;` would add to it.
fn is_origin(origin: &str) -> bool {
    let Some(("https" | "http" | "wss" | "ws", authority)) = origin.split_once("://") else {
        return false;
    };
    let (host, port) = authority.split_once(':').unwrap_or((authority, "*"));
    let is_label = |label: &str| {
        !label.is_empty()
            && (label.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let is_port = port == "*" || (!port.starts_with('+') && port.parse::<u16>().is_ok());
    let name = host.strip_prefix("*.").unwrap_or(host);
    is_port && name.split('.').all(is_label)
}
