//! S3, Google Cloud Storage and Azure.
//!
//! `object_store` knows each service's requests and replies, and when to try again. It is given no credential and no
//! real address: every attempt passes through a [`Gateway`], which adds both. That is what lets a credential change
//! between two parts of an upload, and it makes a store so cheap that each location gets its own.

mod address;
#[cfg(feature = "azure")]
mod azure;
mod body;
mod connections;
mod endpoint;
mod gateway;
#[cfg(feature = "gcs")]
mod gcs;
mod grants;
mod reply;
#[cfg(feature = "s3")]
mod s3;
mod settings;
mod tokens;
mod transport;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::ObjectStore;
use object_store::client::HttpRequest;
use sastrugi_spec::Result;
use sastrugi_spec::internal::now_ms;

use self::address::Address;
use self::connections::Connections;
pub(crate) use self::gateway::Gateway;
use self::grants::Grants;
use self::reply::Refusal;
use self::settings::{Origin, Settings};
use self::transport::Transport;
use crate::access::Access;
use crate::location::Cloud;
use crate::routes::{Object, parse_key};

/// One of the clouds.
trait Service: Send + Sync {
    /// A store for the bucket [`gateway::BUCKET`] at [`gateway::ENDPOINT`], which sends its requests to `gateway`.
    fn store(&self, settings: &Settings<'_>, gateway: Gateway) -> Result<Arc<dyn ObjectStore>>;

    /// Where requests for the location go and with what credential, or `None` if there is no credential for it.
    fn route(&self, settings: &Settings<'_>) -> Result<Option<Route>>;

    /// Takes note of where a refusal says that the bucket is, and tells whether to try again.
    fn learn(&self, _settings: &Settings<'_>, _refusal: &Refusal) -> bool {
        false
    }

    /// How to give a credential, for the error that says that there is none.
    fn advice(&self) -> &'static str;
}

/// The address of a bucket, and a credential that may be sent there.
struct Route {
    bucket_url: String,
    authorizer: Box<dyn Authorizer>,
    /// Such as "an access key".
    kind: &'static str,
    origin: Origin,
    expires_at_ms: Option<i64>,
}

impl Route {
    fn has_expired(&self) -> bool {
        self.expires_at_ms.is_some_and(|end| end <= now_ms())
    }
}

#[async_trait]
trait Authorizer: Send + Sync {
    async fn authorize(&self, request: &mut HttpRequest, transport: &Transport) -> Result<()>;
}

struct Anonymous;

#[async_trait]
impl Authorizer for Anonymous {
    async fn authorize(&self, _: &mut HttpRequest, _: &Transport) -> Result<()> {
        Ok(())
    }
}

/// The clouds as one table, or one user, reaches them.
pub(crate) struct Clouds {
    access: Access,
    /// The environment, as the properties that its variables stand for.
    environment: BTreeMap<String, String>,
    grants: Grants,
    connections: Arc<Connections>,
}

impl Clouds {
    pub(crate) fn new(access: &Access, earlier: Option<&Self>) -> Self {
        Self {
            access: access.clone(),
            environment: settings::environment_properties(&access.environment),
            grants: Grants::new(access.vended.clone(), access.source.clone()),
            connections: earlier.map_or_else(Arc::default, |earlier| Arc::clone(&earlier.connections)),
        }
    }

    /// The object at a location, or `None` if its cloud was not built in.
    pub(crate) fn object(self: &Arc<Self>, scheme: &str, rest: &str) -> Result<Option<Object>> {
        let Some((cloud, service)) = Cloud::of(scheme).and_then(|cloud| Some((cloud, service(cloud)?))) else {
            return Ok(None);
        };
        let address = Address::parse(cloud, rest)?;
        let key = parse_key(&address.key)?;
        let gateway = Gateway::new(Arc::clone(self), service, address.clone())?;
        let store = service.store(&Settings::new(self, &self.grants.current(), &address), gateway.clone())?;
        Ok(Some(Object { store, key, gateway: Some(gateway) }))
    }
}

fn service(cloud: Cloud) -> Option<&'static dyn Service> {
    match cloud {
        #[cfg(feature = "s3")]
        Cloud::S3 => Some(&s3::S3),
        #[cfg(feature = "gcs")]
        Cloud::Gcs => Some(&gcs::Gcs),
        #[cfg(feature = "azure")]
        Cloud::Azure => Some(&azure::Azure),
        #[allow(unreachable_patterns, reason = "it is reached when a cloud is left out of the build")]
        _ => None,
    }
}
