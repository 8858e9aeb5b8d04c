//! The page on which a person approves a call, and the list of those that wait.

mod router;
mod view;

use std::fmt;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{StatusCode, Uri};
use mcp_axum::approval::{Approvals, Decision, Of, Page, Request};
use mcp_axum::store::record::owner_of;
use mcp_axum::{Error, Principal};
use parking_lot::RwLock;

use self::view::{Links, List, Notice, One, minutes_left};
use crate::{Guard, Layout, protect};

/// How many requests one page of the list looks at.
const LISTED: usize = 200;
const LONGEST_FORM: usize = 4096;

type Approvers = Arc<dyn Fn(Principal, Request) -> BoxFuture<'static, bool> + Send + Sync>;
type ClientNames = Arc<dyn Fn(Principal) -> BoxFuture<'static, Option<String>> + Send + Sync>;

/// The page on which people [approve calls](mcp_axum::approval). Give a clone to the builder's
/// `approvals`, and serve it with [`router`](Self::router). Sign-in makes and serves its own.
/// Its clones are the same page.
#[derive(Clone)]
pub struct ApprovalPage {
    url: String,
    origin: String,
    layout: Layout,
    /// Clones share it, so that a rule holds whichever of them was given it.
    shared: Arc<RwLock<Shared>>,
}

#[derive(Default)]
struct Shared {
    approvals: Option<Approvals>,
    approvers: Option<Approvers>,
    client_names: Option<ClientNames>,
}

/// What one request is served with.
struct Attached {
    approvals: Approvals,
    approvers: Option<Approvers>,
}

/// The person who has the page open.
#[derive(Debug, Clone)]
pub struct Viewer {
    /// With the issuer, subject and tenant of that person's tokens.
    pub who: Principal,
    /// What the page calls them.
    pub name: String,
    /// A query that the page's links must keep, or nothing.
    pub query: String,
}

/// The page's URL is not one that a link can be made from.
#[derive(Debug, thiserror::Error)]
#[error(
    "the approval page's URL must be like https://app.example.com/approvals, with a plain path and no query"
)]
pub struct InvalidUrl;

impl ApprovalPage {
    /// A page at `url`, such as `https://app.example.com/approvals`.
    pub fn new(url: &str, layout: Layout) -> Result<Self, InvalidUrl> {
        let uri: Uri = url
            .trim()
            .trim_end_matches('/')
            .parse()
            .map_err(|_| InvalidUrl)?;
        let (scheme, host) = uri.scheme().zip(uri.authority()).ok_or(InvalidUrl)?;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
        if uri.query().is_some() || uri.path() == "/" || !uri.path().bytes().all(is_plain) {
            return Err(InvalidUrl);
        }
        let origin = format!("{scheme}://{host}").to_ascii_lowercase();
        Ok(Self {
            url: format!("{origin}{}", uri.path()),
            origin,
            layout,
            shared: Arc::default(),
        })
    }

    /// Says who may see and answer a request, in place of the person whose agent made it. `rule` is
    /// given the viewer, and is asked only about requests from the viewer's own tenant.
    #[must_use]
    pub fn approvers<F>(
        self,
        rule: impl Fn(Principal, Request) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.shared.write().approvers = Some(Arc::new(move |viewer, request| {
            Box::pin(rule(viewer, request))
        }));
        self
    }

    /// Looks up what a caller's client is called. Without a name, the page shows its id.
    #[must_use]
    pub fn client_names<F>(self, name: impl Fn(Principal) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<String>> + Send + 'static,
    {
        self.shared.write().client_names = Some(Arc::new(move |caller| Box::pin(name(caller))));
        self
    }

    fn path(&self) -> &str {
        &self.url[self.origin.len()..]
    }

    /// Refuses an agent, and a form from another site.
    fn guard(&self, request: &Parts) -> Result<Attached, Box<Response>> {
        let refuse = |status, text| Box::new(self.notice(status, "This did not work", text, None));
        let shared = self.shared.read();
        let approvals = (shared.approvals.clone())
            .ok_or_else(|| refuse(StatusCode::NOT_FOUND, "This app asks for no approvals."))?;
        let attached = Attached {
            approvals,
            approvers: shared.approvers.clone(),
        };
        let guard = Guard::new(
            &self.origin,
            attached.approvals.resource().unwrap_or_default(),
        );
        guard
            .refusing_tokens()
            .check(request)
            .map_err(|why| refuse(StatusCode::FORBIDDEN, why))?;
        Ok(attached)
    }

    /// Answers a GET or a POST of the page with this `id`, or a GET of the list, for a login of
    /// your own that has found the viewer.
    pub async fn serve(
        &self,
        viewer: &Viewer,
        id: Option<&str>,
        request: &Parts,
        body: Body,
    ) -> Response {
        let attached = match self.guard(request) {
            Ok(attached) => attached,
            Err(refusal) => return protect(*refusal).await,
        };
        let links = Links {
            path: self.path(),
            query: &viewer.query,
        };
        let served = match id {
            None => {
                self.list(&attached, viewer, request.uri.query(), &links)
                    .await
            }
            Some(id) => {
                let form = (!request.method.is_safe()).then_some(body);
                self.one(&attached, viewer, id, form, &links).await
            }
        };
        let reply = served.unwrap_or_else(|error| {
            tracing::warn!(?error, "the approval page could not be served");
            let text = "The server is busy or down. Try again in a moment.";
            self.notice(
                StatusCode::SERVICE_UNAVAILABLE,
                "This did not work",
                text,
                None,
            )
        });
        protect(reply).await
    }

    async fn one(
        &self,
        attached: &Attached,
        viewer: &Viewer,
        id: &str,
        form: Option<Body>,
        links: &Links<'_>,
    ) -> Result<Response, Error> {
        // The same for a request that is another's, so that a link tells a stranger nothing.
        let Some(request) = attached.find(&viewer.who, id).await? else {
            let text = "It has been carried out, has expired, or is for another account to answer.";
            return Ok(self.notice(
                StatusCode::NOT_FOUND,
                "This request is not waiting",
                text,
                Some(links),
            ));
        };
        if let Some(form) = form {
            let form = to_bytes(form, LONGEST_FORM).await.unwrap_or_default();
            let (secret, decision) = (field(&form, "ticket"), field(&form, "decision"));
            let answered = match secret.zip(decision) {
                Some((secret, decision)) => {
                    (attached
                        .approvals
                        .answer(id, &secret, decision == "allow", &viewer.who))
                    .await?
                }
                None => None,
            };
            let stale = "Nothing was changed, since the page was out of date. Open it again.";
            return Ok(match answered {
                Some(answered) => self.show(viewer, &answered, links).await,
                None => self.notice(
                    StatusCode::FORBIDDEN,
                    "This did not work",
                    stale,
                    Some(links),
                ),
            });
        }
        Ok(self.show(viewer, &request, links).await)
    }

    async fn show(&self, viewer: &Viewer, request: &Request, links: &Links<'_>) -> Response {
        let client_names = self.shared.read().client_names.clone();
        let known = match client_names {
            Some(name) => name(request.caller.clone()).await,
            None => None,
        };
        let client = match (
            known.as_deref().or(request.caller.client()),
            &request.client_name,
        ) {
            (Some(client), _) => client.to_owned(),
            (None, Some(claimed)) => format!("One that calls itself {claimed}"),
            (None, None) => "Unknown".to_owned(),
        };
        let content = One {
            request,
            client: &client,
            caller: if is_own(&viewer.who, request) {
                &viewer.name
            } else {
                request.caller.subject()
            },
            viewer: &viewer.name,
            minutes: minutes_left(request),
            links,
        };
        self.layout.page("Approval", content)
    }

    async fn list(
        &self,
        attached: &Attached,
        viewer: &Viewer,
        query: Option<&str>,
        links: &Links<'_>,
    ) -> Result<Response, Error> {
        let of = match attached.approvers {
            Some(_) => Of::TenantOf(&viewer.who),
            None => Of::Principal(&viewer.who),
        };
        let after = field(query.unwrap_or_default().as_bytes(), "after").unwrap_or_default();
        let (mut ids, mut waiting) = (
            attached.approvals.ids(of, &after, LISTED).await?,
            Vec::new(),
        );
        for id in &ids {
            let found = attached.find(&viewer.who, id).await?;
            waiting.extend(found.filter(|request| request.decision == Decision::Waiting));
        }
        waiting.sort_by_key(|request| request.expires_at);
        let after = (ids.len() == LISTED).then(|| ids.pop()).flatten();
        let content = List {
            waiting: &waiting,
            after,
            viewer: &viewer.name,
            links,
        };
        Ok(self.layout.page("Waiting for approval", content))
    }

    fn notice(
        &self,
        status: StatusCode,
        title: &str,
        text: &str,
        links: Option<&Links<'_>>,
    ) -> Response {
        let list = links.map(|links| links.list(None));
        (
            status,
            self.layout.page(title, Notice { title, text, list }),
        )
            .into_response()
    }
}

impl Attached {
    /// The request, if this viewer may answer it.
    async fn find(&self, viewer: &Principal, id: &str) -> Result<Option<Request>, Error> {
        let found = self.approvals.get(id).await?;
        let Some(request) = found.filter(|request| request.caller.tenant() == viewer.tenant())
        else {
            return Ok(None);
        };
        let may_answer = match &self.approvers {
            Some(rule) => rule(viewer.clone(), request.clone()).await,
            None => is_own(viewer, &request),
        };
        Ok(may_answer.then_some(request))
    }
}

fn is_own(viewer: &Principal, Request { caller, .. }: &Request) -> bool {
    owner_of(Some(viewer)) == owner_of(Some(caller))
}

fn field(form: &[u8], name: &str) -> Option<String> {
    let found = form_urlencoded::parse(form).find(|(found, _)| found == name);
    found.map(|(_, value)| value.into_owned())
}

impl Page for ApprovalPage {
    fn url(&self) -> &str {
        &self.url
    }

    fn attach(&self, approvals: Approvals) {
        self.shared.write().approvals = Some(approvals);
    }
}

impl fmt::Debug for ApprovalPage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApprovalPage")
            .field("url", &self.url)
            .finish_non_exhaustive()
    }
}
