//! The region and the URL of a bucket.

use std::sync::PoisonError;

use reqwest::Url;
use sastrugi_spec::{Error, Result};

use crate::cloud::address::is_label;
use crate::cloud::endpoint::{Endpoint, Holder, in_path};
use crate::cloud::reply::Refusal;
use crate::cloud::settings::Settings;

const ENDPOINT: Endpoint<'static> = Endpoint {
    property: "s3.endpoint",
    given_in: &|layer| layer.get(&["s3.endpoint"]).map(str::to_owned),
    is_clouds_host: &is_amazons_s3,
};

pub(super) fn bucket_url(settings: &Settings<'_>, holder: Holder, region: &str) -> Result<String> {
    let given = ENDPOINT.choose(settings, holder)?;
    // With the bucket in the host, a location chooses among the endpoint's subdomains. Only the user can allow that
    // for the user's keys.
    let layers = settings.layers().filter(|layer| holder != Holder::User || !layer.origin.is_catalog());
    let flag = |name| layers.clone().find_map(|layer| layer.flag(&[name]).transpose()).transpose();
    let forced = flag("s3.force-virtual-addressing")?.filter(|forced| *forced);
    let in_host = flag("s3.path-style-access")?.map(|path| !path).or(forced).unwrap_or(given.is_none());

    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let mut url = given.map_or_else(|| ENDPOINT.parse(&format!("s3.{region}.{domain}")), Ok)?;
    let bucket = &settings.address.bucket;
    let host = url.domain().filter(|host| in_host && is_label(bucket) && *host != "localhost");
    match host.map(|host| format!("{bucket}.{host}")) {
        Some(host) if url.set_host(Some(&host)).is_ok() => Ok(url.as_str().trim_end_matches('/').to_owned()),
        _ => Ok(in_path(&url, bucket)),
    }
}

/// Whether `url` is at the store to which the user's own keys would go.
pub(super) fn is_users_store(settings: &Settings<'_>, url: &str, region: &str) -> bool {
    let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
    let is_amazon = settings.own(&["s3.endpoint"]).is_none();
    bucket_url(settings, Holder::User, region).is_ok_and(|own| is_amazon || origin(&own) == origin(url))
}

/// Other hosts under `amazonaws.com`, such as those of load balancers, are run by Amazon's customers.
fn is_amazons_s3(host: &str) -> bool {
    let service = host.strip_suffix(".cn").unwrap_or(host).strip_suffix(".amazonaws.com").unwrap_or_default();
    let is_region = |label: &str| label.matches('-').count() >= 2;
    match service.split('.').collect::<Vec<_>>()[..] {
        ["s3"] => true,
        ["s3" | "s3-fips", region] | ["s3" | "s3-fips", "dualstack", region] => is_region(region),
        _ => false,
    }
}

/// Takes note of where a refusal says that the bucket is, and tells whether to try again.
pub(super) fn learn_region(settings: &Settings<'_>, refusal: &Refusal) -> bool {
    let stated = refusal.region.as_ref().filter(|actual| refusal.status.as_u16() < 404 && is_label(actual));
    let Some(actual) = stated else { return false };
    if region(settings).is_ok_and(|tried| tried != *actual) {
        let mut regions = settings.clouds.connections.regions.lock().unwrap_or_else(PoisonError::into_inner);
        regions.insert(region_key(settings), actual.clone());
        return true;
    }
    // Another request may have learnt the region while this one was on its way to the wrong one.
    !refusal.is_about_credentials()
}

pub(super) fn region(settings: &Settings<'_>) -> Result<String> {
    let regions = settings.clouds.connections.regions.lock().unwrap_or_else(PoisonError::into_inner);
    let learnt = regions.get(&region_key(settings)).map(String::as_str);
    let region = learnt.or_else(|| settings.get(&["s3.region", "client.region"])).unwrap_or("us-east-1");
    if !is_label(&region.to_ascii_lowercase().replace('_', "-")) {
        return Err(Error::invalid(format_args!("`s3.region` must be the name of a region, not {region:?}")));
    }
    Ok(region.to_owned())
}

fn region_key(settings: &Settings<'_>) -> String {
    format!("{}/{}", settings.get(&["s3.endpoint"]).unwrap_or_default(), settings.address.bucket)
}
