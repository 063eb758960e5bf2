//! A stand-in for S3, Google Cloud Storage and Azure on a loopback port. It checks no signature.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use percent_encoding::percent_decode_str;

/// A request as it arrived.
#[derive(Debug, Clone)]
pub(super) struct Seen {
    pub(super) method: Method,
    /// The bucket and the key, decoded once.
    pub(super) path: String,
    pub(super) query: BTreeMap<String, String>,
    pub(super) headers: HeaderMap,
    pub(super) length: usize,
    pub(super) client_port: u16,
}

impl Seen {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// The access key's id, the bearer token or the SAS signature. Empty if there is none.
    pub(super) fn credential(&self) -> String {
        let header = self.header("authorization").unwrap_or_default();
        let key_id = header.split_once("Credential=").and_then(|(_, scope)| scope.split('/').next());
        let sas = self.query.get("sig").map(String::as_str);
        key_id.or(header.strip_prefix("Bearer ")).or(sas).unwrap_or(header).to_owned()
    }

    pub(super) fn is_part(&self) -> bool {
        self.query.contains_key("partNumber") || self.query.contains_key("blockid")
    }
}

/// What to do in place of serving a request.
pub(super) enum Mishap {
    Reply(Response),
    Silence,
    /// Sends half of the body, and then nothing.
    Stall,
}

impl Mishap {
    pub(super) fn error(status: u16, code: &str) -> Self {
        let body = format!("<Error><Code>{code}</Code><Message>No.</Message><Token-0>hidden-token</Token-0></Error>");
        Self::Reply((StatusCode::from_u16(status).unwrap(), body).into_response())
    }
}

type Rule = Box<dyn FnMut(&Seen) -> Option<Mishap> + Send>;

#[derive(Default)]
struct Contents {
    objects: BTreeMap<String, Bytes>,
    /// By path, then by part number or block id.
    uploads: BTreeMap<String, BTreeMap<String, Bytes>>,
    seen: Vec<Seen>,
    rule: Option<Rule>,
}

pub(super) struct Server {
    address: SocketAddr,
    contents: Arc<Mutex<Contents>>,
}

impl Server {
    /// It serves until the test's runtime ends.
    pub(super) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, contents) = (listener.local_addr().unwrap(), Arc::default());
        let app = axum::Router::new().fallback(answer).with_state(Arc::clone(&contents));
        tokio::spawn(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).into_future());
        Self { address, contents }
    }

    pub(super) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub(super) fn put(&self, path: &str, bytes: impl Into<Bytes>) {
        self.contents.lock().unwrap().objects.insert(path.to_owned(), bytes.into());
    }

    pub(super) fn objects(&self) -> BTreeMap<String, Bytes> {
        self.contents.lock().unwrap().objects.clone()
    }

    pub(super) fn unfinished_uploads(&self) -> usize {
        self.contents.lock().unwrap().uploads.len()
    }

    /// The requests since the last call.
    pub(super) fn take_seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.contents.lock().unwrap().seen)
    }

    pub(super) fn take_credentials(&self) -> Vec<String> {
        self.take_seen().iter().map(Seen::credential).collect()
    }

    pub(super) fn set_rule(&self, rule: impl FnMut(&Seen) -> Option<Mishap> + Send + 'static) {
        self.contents.lock().unwrap().rule = Some(Box::new(rule));
    }

    pub(super) fn accept_only(&self, credential: &'static str) {
        self.set_rule(move |seen| (seen.credential() != credential).then(|| Mishap::error(403, "AccessDenied")));
    }
}

async fn answer(
    State(contents): State<Arc<Mutex<Contents>>>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return StatusCode::BAD_REQUEST.into_response() };
    let decode = |text: &str| percent_decode_str(text).decode_utf8().unwrap().into_owned();
    let pairs = head.uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let seen = Seen {
        method: head.method,
        path: decode(head.uri.path().get(1..).unwrap_or_default()),
        query: pairs.map(|(name, value)| (decode(name), decode(value))).collect(),
        headers: head.headers,
        length: body.len(),
        client_port: client.port(),
    };
    let mishap = {
        let mut contents = contents.lock().unwrap();
        contents.seen.push(seen.clone());
        contents.rule.as_mut().and_then(|rule| rule(&seen))
    };
    match mishap {
        None => contents.lock().unwrap().serve(&seen, body),
        Some(Mishap::Reply(reply)) => reply,
        Some(Mishap::Silence) => std::future::pending().await,
        Some(Mishap::Stall) => {
            let (head, body) = contents.lock().unwrap().serve(&seen, body).into_parts();
            let whole = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let half = stream::iter([std::io::Result::Ok(whole.slice(..whole.len() / 2))]);
            Response::from_parts(head, Body::from_stream(half.chain(stream::pending())))
        }
    }
}

impl Contents {
    fn serve(&mut self, seen: &Seen, body: Bytes) -> Response {
        let (path, has) = (seen.path.clone(), |name: &str| seen.query.contains_key(name));
        let tagged = |text: &'static str| ([("etag", "\"1\"")], text).into_response();
        match seen.method.as_str() {
            "GET" if has("list-type") => self.list(seen),
            "GET" | "HEAD" => self.get(seen),
            "POST" if has("uploads") => {
                self.uploads.insert(path, BTreeMap::new());
                tagged("<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
            }
            "PUT" if seen.is_part() => {
                let id = seen.query.get("partNumber").or(seen.query.get("blockid")).unwrap();
                self.uploads.entry(path).or_default().insert(id.clone(), body);
                tagged("")
            }
            "POST" | "PUT" if has("uploadId") || has("comp") => {
                let (parts, list) = (self.uploads.remove(&path).unwrap(), String::from_utf8_lossy(&body));
                let ids = list.split(if has("comp") { "<Uncommitted>" } else { "<PartNumber>" }).skip(1);
                let whole: Vec<_> = ids.map(|id| parts[id.split('<').next().unwrap()].clone()).collect();
                self.objects.insert(path, whole.concat().into());
                tagged("<CompleteMultipartUploadResult><ETag>1</ETag></CompleteMultipartUploadResult>")
            }
            "PUT" => {
                self.objects.insert(path, body);
                tagged("")
            }
            "DELETE" if has("uploadId") => found(self.uploads.remove(&path).is_some()),
            "DELETE" => found(self.objects.remove(&path).is_some()),
            _ => StatusCode::NOT_IMPLEMENTED.into_response(),
        }
    }

    fn get(&self, seen: &Seen) -> Response {
        let Some(object) = self.objects.get(&seen.path) else { return found(false) };
        let reply =
            Response::builder().header("etag", "\"1\"").header("last-modified", "Mon, 01 Jan 2024 00:00:00 GMT");
        let (reply, bytes) = match seen.header("range").and_then(|range| range.strip_prefix("bytes=")?.split_once('-'))
        {
            None => (reply, object.clone()),
            Some((first, last)) => {
                let (first, last) = (first.parse().unwrap(), last.parse::<usize>().unwrap().min(object.len() - 1));
                if first > last {
                    return StatusCode::RANGE_NOT_SATISFIABLE.into_response();
                }
                let range = format!("bytes {first}-{last}/{}", object.len());
                (reply.status(206).header("content-range", range), object.slice(first..=last))
            }
        };
        reply.header("content-length", bytes.len()).body(bytes.into()).unwrap()
    }

    fn list(&self, seen: &Seen) -> Response {
        let prefix = seen.query.get("prefix").cloned().unwrap_or_default();
        let entry = |(path, bytes): (&String, &Bytes)| {
            let key = path.strip_prefix(&format!("{}/", seen.path)).filter(|key| key.starts_with(&prefix))?;
            let (key, modified) = (key.replace('&', "&amp;"), "<LastModified>2024-01-01T00:00:00Z</LastModified>");
            Some(format!("<Contents><Key>{key}</Key><Size>{}</Size>{modified}</Contents>", bytes.len()))
        };
        let entries: String = self.objects.iter().filter_map(entry).collect();
        format!("<ListBucketResult>{entries}</ListBucketResult>").into_response()
    }
}

fn found(is_there: bool) -> Response {
    if is_there { StatusCode::NO_CONTENT } else { StatusCode::NOT_FOUND }.into_response()
}
