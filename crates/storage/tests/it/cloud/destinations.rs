//! Where requests for the clouds' own hosts would go. Nothing here sends one.

use sastrugi_spec::ErrorKind::Unauthorized;
use sastrugi_spec::Result;
use sastrugi_storage::Storage;
use sastrugi_storage::internal::destination;
use sastrugi_testkit::assert_error;

use super::{AZURE, FOLDERS, vended};

type Settings<'a> = &'a [(&'a str, &'a str)];

const KEYS: Settings =
    &[("s3.access-key-id", "own"), ("s3.secret-access-key", "own"), ("gcs.oauth2.token", "own"), ("adls.token", "own")];
const ENDPOINTS: [&str; 3] = ["s3.endpoint", "gcs.service.host", "adls.endpoint"];

fn storage(own: Settings, config: Settings) -> Storage {
    let storage = Storage::from_properties(KEYS.iter().chain(own).copied()).with_environment::<&str, &str>([]);
    storage.with_table_config(config.iter().copied())
}

fn url(storage: &Storage, folder: &str) -> Result<String> {
    destination(storage, &format!("{folder}/f")).map(Option::unwrap)
}

#[test]
fn location_chooses_only_among_the_clouds_own_hosts() {
    for (folder, expected) in [
        ("s3://lake", "https://lake.s3.us-east-1.amazonaws.com"),
        ("s3://other.example", "https://s3.us-east-1.amazonaws.com/other.example"),
        ("s3://127.0.0.1", "https://s3.us-east-1.amazonaws.com/127.0.0.1"),
        ("gs://other.example", "https://storage.googleapis.com/other.example"),
        ("wasb://lake@other.blob.core.windows.net", "https://other.blob.core.windows.net/lake"),
        ("abfss://lake@onelake.dfs.fabric.microsoft.com", "https://onelake.blob.fabric.microsoft.com/lake"),
    ] {
        assert_eq!(url(&storage(&[], &[]), folder).unwrap(), expected);
    }
    for host in ["a.dfs.other.example", "a.dfs.core.windows.net.example", "a.dfs.b.core.windows.net"] {
        assert_error(url(&storage(&[], &[]), &format!("abfss://lake@{host}")), Unauthorized, "no storage credential");
    }
}

#[test]
fn users_credential_goes_to_no_endpoint_that_only_the_catalog_names() {
    for (folder, property) in FOLDERS.into_iter().zip(ENDPOINTS) {
        for endpoint in [
            "https://other.example",
            "https://s3.amazonaws.com.example",
            "https://s3.elb.amazonaws.com",
            "https://s3-1.us-east-1.elb.amazonaws.com",
            "http://s3.us-east-1.amazonaws.com",
            "http://storage.googleapis.com",
            "https://storage.googleapis.com:8443",
            "https://other.blob.core.windows.net",
        ] {
            let named = storage(&[], &[(property, endpoint)]);
            assert_error(url(&named, folder), Unauthorized, &format!("only if you set `{property}` yourself"));
            assert!(url(&named.with_vended_credentials([vended(folder, "v")]), folder).unwrap().starts_with(endpoint));
        }
    }
    for config in [("adls.connection-string.acct", "other.example"), ("adls.blob-storage-authority", ".other.example")]
    {
        assert_error(url(&storage(&[], &[config]), AZURE), Unauthorized, "other.example");
    }
    let by_account = storage(&[], &[("adls.account-host", "acct.dfs.other.example")]);
    assert_error(url(&by_account, "az://lake"), Unauthorized, "no storage credential");
}

#[test]
fn catalog_may_name_the_clouds_own_host() {
    for (folder, property, endpoint, expected) in [
        ("s3://lake", "s3.endpoint", "s3-fips.us-east-2.amazonaws.com", "s3-fips.us-east-2.amazonaws.com"),
        ("s3://lake", "s3.endpoint", "https://s3.cn-north-1.amazonaws.com.cn/", "s3.cn-north-1.amazonaws.com.cn"),
        ("gs://lake", "gcs.service.host", "https://storage.googleapis.com", "storage.googleapis.com"),
        (AZURE, "adls.endpoint", "https://acct.dfs.core.windows.net", "acct.blob.core.windows.net"),
    ] {
        assert_eq!(url(&storage(&[], &[(property, endpoint)]), folder).unwrap(), format!("https://{expected}/lake"));
    }
}

#[test]
fn request_with_no_credential_may_go_to_the_catalogs_endpoint() {
    let anonymous = [("s3.anonymous", "true"), ("gcs.no-auth", "true"), ("adls.anon", "true")];
    for (folder, property) in FOLDERS.into_iter().zip(ENDPOINTS) {
        let storage = storage(&anonymous, &[(property, "other.example")]);
        assert_eq!(url(&storage, folder).unwrap(), "https://other.example/lake");
    }
}

#[test]
fn only_the_user_makes_a_bucket_a_subdomain_for_the_users_keys() {
    let endpoint = ("s3.endpoint", "store.example");
    for style in [("s3.path-style-access", "false"), ("s3.force-virtual-addressing", "true")] {
        assert_eq!(url(&storage(&[endpoint], &[style]), "s3://www").unwrap(), "https://store.example/www");
        assert_eq!(url(&storage(&[endpoint, style], &[]), "s3://www").unwrap(), "https://www.store.example");
    }
}

#[test]
fn entra_token_for_another_cloud_is_not_sent_to_the_public_one() {
    let host = "acct.dfs.core.chinacloudapi.cn";
    let storage = storage(&[("adls.account-host", host)], &[]);
    assert_eq!(url(&storage, &format!("abfss://c@{host}")).unwrap(), "https://acct.blob.core.chinacloudapi.cn/c");
    assert_error(url(&storage, AZURE), Unauthorized, "no storage credential");
}
