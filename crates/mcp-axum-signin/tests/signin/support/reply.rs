use std::collections::HashMap;

use axum::response::Response;
use http::HeaderMap;
use serde_json::Value;

#[derive(Debug, Clone)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

pub(crate) fn query(url: &str) -> HashMap<String, String> {
    let (_, query) = url.split_once('?').unwrap();
    form_urlencoded::parse(query.as_bytes())
        .into_owned()
        .collect()
}

impl Reply {
    pub(crate) async fn read(response: Response) -> Self {
        let (parts, body) = response.into_parts();
        let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        Self {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: String::from_utf8(bytes.into()).unwrap(),
        }
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        assert!(matches!(self.status, 200 | 201), "{self:?}");
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect(&self.body)
    }

    #[track_caller]
    pub(crate) fn text(&self, member: &str) -> String {
        self.json()[member].as_str().expect(&self.body).to_owned()
    }

    #[track_caller]
    pub(crate) fn error(&self) -> (u16, String) {
        (self.status, self.text("error"))
    }

    #[track_caller]
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).expect(&self.body).to_str().unwrap()
    }

    /// A parameter of the URL that the browser is sent to.
    #[track_caller]
    pub(crate) fn sent(&self, name: &str) -> String {
        assert_eq!(self.status, 303, "{}", self.body);
        let location = self.header("location");
        query(location).remove(name).expect(location)
    }

    /// The page's first attribute of this name.
    #[track_caller]
    pub(crate) fn attribute(&self, name: &str) -> String {
        let (_, rest) = self
            .body
            .split_once(&format!(" {name}=\""))
            .expect(&self.body);
        rest.split('"').next().unwrap().replace("&#38;", "&")
    }

    /// The cookies that it sets, as a browser would send them.
    pub(crate) fn cookies(&self) -> String {
        let lines = self.headers.get_all("set-cookie").iter();
        let pairs = lines.map(|line| line.to_str().unwrap().split(';').next().unwrap());
        pairs.collect::<Vec<_>>().join("; ")
    }

    #[track_caller]
    pub(crate) fn assert_says(&self, words: &str) {
        assert!(self.status == 200 && self.body.contains(words), "{self:?}");
    }

    /// An error page that says `words`, and leads nowhere by itself.
    #[track_caller]
    pub(crate) fn assert_stops(&self, words: &str) {
        assert!((400..600).contains(&self.status), "{self:?}");
        assert!(self.header("content-type").starts_with("text/html"));
        assert!(!self.headers.contains_key("location") && !self.body.contains("<form"));
        assert!(self.body.contains(words), "{}", self.body);
    }
}
