//! Signing a request, with keys or through a remote signer.

use std::sync::Arc;

use async_trait::async_trait;
use http::{HeaderName, HeaderValue};
use object_store::aws::AwsAuthorizer;
use object_store::client::HttpRequest;
use sastrugi_spec::{Error, Result};

use super::identity::Identity;
use crate::cloud::Authorizer;
use crate::cloud::gateway::set_url;
use crate::cloud::transport::Transport;
use crate::failure::from_store;
use crate::{RemoteSigner, SignRequest};

pub(super) struct SigV4 {
    pub(super) identity: Identity,
    pub(super) region: String,
    pub(super) requester_pays: bool,
}

#[async_trait]
impl Authorizer for SigV4 {
    async fn authorize(&self, request: &mut HttpRequest, transport: &Transport) -> Result<()> {
        let keys = self.identity.keys(transport).await?;
        let signer = AwsAuthorizer::new(&keys, "s3", &self.region).with_request_payer(self.requester_pays);
        signer.with_sign_payload(false).try_authorize(request, None).map_err(from_store)
    }
}

pub(super) struct Remote {
    pub(super) signer: Arc<dyn RemoteSigner>,
    pub(super) region: String,
}

#[async_trait]
impl Authorizer for Remote {
    async fn authorize(&self, request: &mut HttpRequest, _: &Transport) -> Result<()> {
        request.headers_mut().insert("x-amz-content-sha256", HeaderValue::from_static("UNSIGNED-PAYLOAD"));
        let mut unsigned = SignRequest::new(&self.region, request.method().as_str(), request.uri().to_string());
        for (name, value) in request.headers() {
            unsigned = unsigned.with_header(name.as_str(), String::from_utf8_lossy(value.as_bytes()));
        }
        let signed = self.signer.sign(&unsigned).await.map_err(|error| error.context("remote signing failed"))?;
        let unusable = || Error::invalid("the remote signer answered with a URL or a header that cannot be sent");
        set_url(request, signed.uri()).map_err(|_| unusable())?;
        for (name, values) in signed.headers() {
            let name = HeaderName::try_from(name).map_err(|_| unusable())?;
            request.headers_mut().remove(&name);
            for value in values {
                let value = HeaderValue::try_from(value).map_err(|_| unusable())?;
                request.headers_mut().try_append(&name, value).map_err(|_| unusable())?;
            }
        }
        Ok(())
    }
}
