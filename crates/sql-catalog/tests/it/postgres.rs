//! What can be told without a PostgreSQL server. The rest is in `interop/`.

use sastrugi_spec::ErrorKind;
use sastrugi_sql_catalog::SqlCatalog;
use sastrugi_testkit::saved::{CERTIFICATE, as_people_save};

#[tokio::test]
async fn bad_url_is_explained_without_its_password() {
    for (url, cause) in [
        ("mysql://u:hunter2@127.0.0.1/db", "starts with postgres://"),
        ("postgres://u:x@hunter2@127.0.0.1/db", "%40"),
        ("postgres://u:x/hunter2@127.0.0.1/db", "%2F"),
        ("postgres://u:x?hunter2@127.0.0.1/db", "%3F"),
        ("postgres://u:hunter2@127.0.0.1:port/db", "`port`"),
        ("postgres://u:hunter2@/db", "no host"),
        ("jdbc:postgresql://127.0.0.1/db?password=hunter2&colour=red", "`colour`"),
        ("postgresql+psycopg2://u:hunter2@127.0.0.1/db?sslmode=verify-ca", "needs sslrootcert"),
        ("postgres://u:hunter2@127.0.0.1/db?sslrootcert=no%20such.pem", "no such.pem"),
        ("postgres://u:hunter2@127.0.0.1/db?sslkey=k.pem", "together"),
    ] {
        let builder = SqlCatalog::postgres(url).password("hunter2");
        assert!(!format!("{builder:?}").contains("hunter2"));
        let error = builder.open().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
        assert!(error.to_string().contains(cause) && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn server_that_never_answers_is_given_up_on() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let error = SqlCatalog::postgres(format!("postgres://u:hunter2@{address}/db")).open().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(error.to_string().starts_with(&format!("postgres://{address}/db: ")), "{error}");
}

#[tokio::test(start_paused = true)]
async fn authority_is_read_as_people_save_it() {
    let (silent, folder) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let (address, path) = (silent.local_addr().unwrap(), folder.path().join("root.pem"));
    let url = format!("postgres://u@{address}/db?sslmode=verify-ca&sslrootcert={}", path.display());
    // Only a usable authority gets as far as waiting for the server.
    let usable = as_people_save(CERTIFICATE).into_iter().map(|bytes| (bytes, ErrorKind::Unavailable));
    for (bytes, kind) in usable.chain([(b"no certificate".to_vec(), ErrorKind::InvalidInput)]) {
        std::fs::write(&path, bytes).unwrap();
        let error = SqlCatalog::postgres(&url).open().await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
    }
}
