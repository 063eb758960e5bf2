//! Azure, where a location names its own host.

use sastrugi_spec::ErrorKind;
use sastrugi_storage::StorageCredential;

use super::{AZURE, Server, pointed_at};

#[tokio::test]
async fn sas_token_is_found_under_the_accounts_host_or_name() {
    let server = Server::start().await;
    for name in ["acct.dfs.core.windows.net", "acct.blob.core.windows.net", "acct"] {
        let tokens = [
            (format!("adls.sas-token.{name}"), "?sv=1&sig=a%2Bb%3D"),
            ("adls.sas-token.acct2.dfs.core.windows.net".to_owned(), "sig=other"),
        ];
        pointed_at(&server).with_table_config(tokens).write(&format!("{AZURE}/f"), "x".into()).await.unwrap();
        assert_eq!(server.take_credentials(), ["a+b="]);
    }
}

#[tokio::test]
async fn location_cannot_draw_one_accounts_credential_to_another_host() {
    let (server, elsewhere) = (Server::start().await, Server::start().await);
    let foreign = ["acct.dfs.localhost", "acct.dfs.core.windows.net.localhost"];
    let sibling = "other.dfs.core.windows.net";
    // Were a request to be made for one of these hosts, it would arrive at `elsewhere`.
    let endpoints =
        foreign.iter().chain([&sibling]).map(|host| (format!("adls.connection-string.{host}"), elsewhere.url()));
    let base = pointed_at(&server).with_properties(endpoints);
    let own = |name: &str, value: &str| base.clone().with_properties([("adls.account-name", "acct"), (name, value)]);
    let vended = StorageCredential::new(AZURE, [("adls.sas-token", "sig=s")]);
    for (storage, is_for_one_account) in [
        (own("adls.sas-token", "sig=s"), true),
        (own("adls.sas-token.acct", "sig=s"), true),
        (own("adls.account-key", "a2V5"), true),
        (base.clone().with_vended_credentials([vended]), true),
        (own("adls.token", "t"), false),
    ] {
        storage.write(&format!("{AZURE}/f"), "x".into()).await.unwrap();
        for host in foreign.into_iter().chain(is_for_one_account.then_some(sibling)) {
            let error = storage.read(&format!("abfss://lake@{host}/f")).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unauthorized, "{error}");
        }
    }
    assert!(elsewhere.take_seen().is_empty());

    let named = own("adls.token", "t").with_properties([("adls.account-host", foreign[0])]);
    named.write("abfss://lake@acct.dfs.localhost/f", "x".into()).await.unwrap();
    assert_eq!(elsewhere.take_credentials(), ["t"]);
}
