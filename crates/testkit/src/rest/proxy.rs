//! A listener in front of another server.

use reqwest::Client;
use reqwest::redirect::Policy;

use super::{Answer, Listener, Received};

/// A listener that passes requests on to the server at `origin`, which must be on 127.0.0.1.
///
/// `Host` and every other header go through as they are, so signatures stay valid.
pub async fn proxy(origin: &str) -> Listener {
    let (client, origin) = (loopback_client(), origin.trim_end_matches('/').to_owned());
    Listener::start(move |request| {
        let (client, origin) = (client.clone(), origin.clone());
        async move { forward(&client, &origin, request).await }
    })
    .await
}

pub(crate) fn loopback_client() -> Client {
    Client::builder().no_proxy().no_gzip().redirect(Policy::none()).build().unwrap()
}

pub(crate) async fn forward(client: &Client, origin: &str, request: Received) -> Answer {
    assert!(origin.starts_with("http://127.0.0.1:"), "{origin} is not a loopback server");
    send(client, origin, request).await.unwrap_or_else(|error| Answer::new(502, error.to_string()))
}

async fn send(client: &Client, origin: &str, mut request: Received) -> reqwest::Result<Answer> {
    let url = format!("{origin}{}{}{}", request.path, if request.query.is_empty() { "" } else { "?" }, request.query);
    request.headers.remove("transfer-encoding");
    let sent = client.request(request.method.parse().unwrap(), url).headers(request.headers).body(request.body);
    let response = sent.send().await?;
    let (status, mut headers) = (response.status().as_u16(), response.headers().clone());
    headers.remove("transfer-encoding");
    Ok(Answer { status, headers, body: response.bytes().await? })
}
