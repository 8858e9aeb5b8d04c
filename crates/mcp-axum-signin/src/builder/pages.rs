//! The settings of the pages.

use axum::response::IntoResponse;
use mcp_axum_pages::{Guard, Layout};

use super::SignInBuilder;
use crate::pages::Pages;
use crate::site::{PublicSite, secure_url};
use crate::{ConnectedApps, Consent, SetupError};

impl SignInBuilder {
    /// Sets the app's logout page, and so offers "Not you?". Like the
    /// [`login_page`](Self::login_page) it is a path or a URL, gets a GET with `?next=…`, and must
    /// send the browser there afterwards.
    pub fn logout_page(mut self, page: impl Into<String>) -> Self {
        self.pages.logout_page = Some(page.into());
        self
    }

    /// Serves an app that keeps a token in the browser and has no cookie.
    ///
    /// Its [`login_page`](Self::login_page) posts `next` to `/oauth/session` with that token. The
    /// [`user`](Self::user) function sees this request, and the page goes to the URL in the reply. It
    /// can be on another origin. A 401 means that nobody is logged in. Any other error of the function
    /// is the reply there, while on a page, which has no token, it leads to the login.
    ///
    /// ```js
    /// const reply = await fetch("/oauth/session", {
    ///   method: "POST",
    ///   headers: { Authorization: `Bearer ${token}` },
    ///   body: new URLSearchParams(location.search),
    /// });
    /// if (reply.ok) location.replace((await reply.json()).location);
    /// ```
    ///
    /// That URL opens one page in one browser, for 15 minutes. Prefer a login page on sign-in's own origin,
    /// where a cookie ties the URL to the browser that asked. Elsewhere it goes to the first that arrives.
    pub fn single_page_app(mut self) -> Self {
        self.pages.is_single_page_app = true;
        self
    }

    /// Adds a stylesheet to the library's pages, by its path on this site. It can load images and
    /// fonts from there, and set the colours `--page`, `--card`, `--text`, `--quiet`, `--line`,
    /// `--accent`, `--on-accent` and `--note` on `:root`.
    pub fn stylesheet(mut self, path: impl Into<String>) -> Self {
        self.only_once("stylesheet", self.pages.stylesheet.is_some());
        self.pages.stylesheet = Some(path.into());
        self
    }

    /// Replaces the consent page. The library still checks the form, and forbids framing.
    pub fn consent_page<R: IntoResponse>(
        mut self,
        page: impl Fn(&Consent) -> R + Send + Sync + 'static,
    ) -> Self {
        self.pages.consent = Some(Box::new(move |consent| page(consent).into_response()));
        self
    }

    /// Replaces the page of connected apps. The library still checks the forms, and forbids framing.
    pub fn apps_page<R: IntoResponse>(
        mut self,
        page: impl Fn(&ConnectedApps) -> R + Send + Sync + 'static,
    ) -> Self {
        self.pages.apps = Some(Box::new(move |apps| page(apps).into_response()));
        self
    }

    pub(super) fn take_pages(&mut self, site: &PublicSite) -> Result<Pages, SetupError> {
        let settings = std::mem::take(&mut self.pages);
        for (name, is_set) in [
            ("logout_page", settings.logout_page.is_some()),
            ("single_page_app", settings.is_single_page_app),
        ] {
            let problem =
                "it is for the app's own login; give `user` and `login_page`, or remove it";
            SetupError::unless(!is_set || self.user.is_some(), name, problem)?;
        }
        if let Some(page) = &settings.logout_page {
            check_page("logout_page", page)?;
        }
        SetupError::unless(
            settings.stylesheet.as_deref().is_none_or(is_path),
            "stylesheet",
            "it must be a path on this site, such as /assets/sign-in.css",
        )?;
        Ok(Pages {
            layout: Layout::new(&site.name, settings.stylesheet.clone()),
            guard: Guard::new(&site.issuer, &site.resource),
            settings,
        })
    }
}

fn is_path(page: &str) -> bool {
    page.starts_with('/') && !page.starts_with("//")
}

pub(super) fn check_page(setting: &'static str, page: &str) -> Result<(), SetupError> {
    SetupError::unless(
        (is_path(page) || secure_url(setting, page).is_ok())
            && page.chars().all(|c| c.is_ascii_graphic()),
        setting,
        "it must be a path such as /login, or an https URL",
    )
}
