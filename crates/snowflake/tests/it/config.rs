use std::path::Path;

use sastrugi_snowflake::dialect::Identifier;
use sastrugi_snowflake::{Config, ConfigBuilder};
use sastrugi_spec::{ErrorKind, Result};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::keys::{TestKey, write_key_file};
use sastrugi_testkit::saved::as_people_save;

const CONNECTIONS: &str = r#"
[default]
account = "myorg-first"
username = "from_file"
password = "file-secret"
warehouse = "small"
client_session_keep_alive = true

[second]
account = "myorg-second"
user = "other"
authenticator = "OAUTH"
token = "second-secret"
host = "127.0.0.1"
port = 8443
"#;

fn save(folder: &Path, name: &str, contents: impl AsRef<[u8]>) {
    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(folder.join(name), contents).unwrap();
    set_mode(&folder.join(name), 0o600);
}

fn set_mode(_path: &Path, _mode: u32) {
    #[cfg(unix)]
    std::fs::set_permissions(_path, std::os::unix::fs::PermissionsExt::from_mode(_mode)).unwrap();
}

fn build(builder: ConfigBuilder, home: &Path, variables: &[(&str, &str)]) -> Result<Config> {
    builder.variables([("SNOWFLAKE_HOME", home.to_str().unwrap())].iter().chain(variables).copied()).build()
}

fn credential(config: &Config) -> String {
    format!("{config:?}").split("credential: ").nth(1).unwrap().split('(').next().unwrap().to_owned()
}

fn name(identifier: Option<&Identifier>) -> &str {
    identifier.map_or("", Identifier::as_str)
}

#[test]
fn code_outranks_a_connections_variables_and_they_the_file_and_it_the_general_variables() {
    let home = tempfile::tempdir().unwrap();
    save(home.path(), "connections.toml", CONNECTIONS);
    let variables = [
        ("SNOWFLAKE_CONNECTIONS_DEFAULT_WAREHOUSE", "large"),
        ("SNOWFLAKE_CONNECTIONS_DEFAULT_DATABASE", "lost"),
        ("SNOWFLAKE_USER", "lost"),
        ("SNOWFLAKE_ROLE", "\"Mixed\""),
        ("SNOWFLAKE_SCHEMA", ""),
    ];
    let config = build(Config::builder().database("analytics"), home.path(), &variables).unwrap();
    assert_eq!(
        [name(config.database()), name(config.warehouse()), name(config.role())],
        ["ANALYTICS", "LARGE", "Mixed"]
    );
    assert_eq!((config.user(), config.schema()), (Some("from_file"), None));
    assert_eq!(config.url(), "https://myorg-first.snowflakecomputing.com");
}

#[test]
fn variables_alone_suffice() {
    let home = tempfile::tempdir().unwrap();
    let key = write_key_file(home.path());
    let variables = [
        ("SNOWFLAKE_ACCOUNT", "xy12345.eu-central-1"),
        ("SNOWFLAKE_USER", "etl"),
        ("SNOWFLAKE_PRIVATE_KEY_PATH", key.to_str().unwrap()),
        ("SNOWFLAKE_URL", "http://127.0.0.1:9/"),
    ];
    let config = build(Config::builder(), home.path(), &variables).unwrap();
    assert_eq!(
        (config.account().name(), config.url(), &*credential(&config)),
        ("XY12345", "http://127.0.0.1:9", "KeyPair")
    );
}

#[test]
fn a_connection_is_chosen_by_name_in_code_a_variable_or_config_toml() {
    let home = tempfile::tempdir().unwrap();
    save(home.path(), "connections.toml", CONNECTIONS);
    let by_code = build(Config::builder().connection("second"), home.path(), &[]);
    let by_variable = build(Config::builder(), home.path(), &[("SNOWFLAKE_DEFAULT_CONNECTION_NAME", "second")]);
    save(home.path(), "config.toml", "default_connection_name = 'second'\n[connections.second]\naccount = 'replaced'");
    for config in [by_code, by_variable, build(Config::builder(), home.path(), &[])].map(Result::unwrap) {
        assert_eq!((config.account().name(), config.url()), ("MYORG-SECOND", "https://127.0.0.1:8443"));
        assert_eq!(credential(&config), "OAuth");
    }
    let missing = build(Config::builder().connection("secnd"), home.path(), &[]);
    assert_error(missing, ErrorKind::NotFound, "\"second\"");
}

#[test]
fn config_toml_in_the_home_folder_serves_where_there_is_no_connections_toml() {
    let home = tempfile::tempdir().unwrap();
    save(&home.path().join(".snowflake"), "config.toml", "[connections.default]\naccount = 'a-b'\ntoken = 't'");
    let config = Config::builder().variables([("HOME", home.path().to_str().unwrap())]).build().unwrap();
    assert_eq!((config.account().name(), &*credential(&config)), ("A-B", "AccessToken"));
}

#[test]
fn one_accounts_connection_is_never_used_for_another() {
    let home = tempfile::tempdir().unwrap();
    save(home.path(), "connections.toml", CONNECTIONS);
    let second = build(Config::builder().account("myorg.second"), home.path(), &[]).unwrap();
    assert_eq!((second.user(), second.warehouse()), (Some("other"), None));
    let third = build(Config::builder().account("myorg-third"), home.path(), &[]);
    assert_error(third, ErrorKind::InvalidInput, "SNOWFLAKE_PRIVATE_KEY_FILE");
}

#[test]
fn the_strongest_source_with_a_credential_chooses_its_kind() {
    let home = tempfile::tempdir().unwrap();
    save(home.path(), "connections.toml", CONNECTIONS);
    save(home.path(), "token", "from-a-file\r\n");
    let kind = |builder| credential(&build(builder, home.path(), &[]).unwrap());
    let second = || Config::builder().connection("second");
    assert_eq!(kind(Config::builder()), "Password");
    assert_eq!(kind(Config::builder().private_key(TestKey::shared().pem())), "KeyPair");
    assert_eq!(kind(Config::builder().property("authenticator", "PROGRAMMATIC_ACCESS_TOKEN")), "AccessToken");
    assert_eq!(kind(second().password("p")), "Password");
    assert_eq!(
        kind(second().property("snowflake.token-file-path", home.path().join("token").to_str().unwrap())),
        "OAuth"
    );
    let browser = build(Config::builder().property("authenticator", "externalbrowser"), home.path(), &[]);
    assert_error(browser, ErrorKind::Unsupported, "externalbrowser");
}

#[test]
fn a_file_gives_the_same_however_it_was_saved() {
    for bytes in as_people_save(CONNECTIONS) {
        let home = tempfile::tempdir().unwrap();
        save(home.path(), "connections.toml", bytes);
        assert_eq!(build(Config::builder(), home.path(), &[]).unwrap().user(), Some("from_file"));
    }
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let home = tempfile::tempdir().unwrap();
    std::fs::File::create(home.path().join("huge")).unwrap().set_len(1 << 30).unwrap();
    for setting in ["token_file_path", "private_key_file"] {
        let builder = Config::builder().account("a-b").property(setting, home.path().join("huge").to_str().unwrap());
        assert_error(builder.build(), ErrorKind::InvalidInput, "larger than the limit of 16 MiB");
    }
}

#[test]
#[cfg(unix)]
fn a_file_that_others_can_change_is_refused() {
    let home = tempfile::tempdir().unwrap();
    save(home.path(), "connections.toml", CONNECTIONS);
    set_mode(&home.path().join("connections.toml"), 0o664);
    assert_error(
        build(Config::builder(), home.path(), &[]),
        ErrorKind::InvalidInput,
        "connections.toml: other users can change it",
    );
}

#[test]
fn a_uri_gives_the_account_the_database_and_any_other_setting() {
    let uri = "snowflake://etl:p%40ss@myorg-myaccount/analytics/%22Raw%22/?role=loader&url=http://127.0.0.1:9";
    let config = Config::builder().uri(uri).database("lost").build().unwrap();
    assert_eq!([name(config.database()), name(config.schema()), name(config.role())], ["ANALYTICS", "Raw", "LOADER"]);
    assert_eq!((config.user(), config.url(), &*credential(&config)), (Some("etl"), "http://127.0.0.1:9", "Password"));
}

#[test]
fn a_missing_or_odd_setting_is_named() {
    let signed = || Config::builder().account("a-b").access_token("t");
    let cases = [
        (Config::builder().access_token("t"), "SNOWFLAKE_ACCOUNT"),
        (Config::builder().account("a-b").password("p"), "SNOWFLAKE_USER"),
        (signed().role("data-eng"), "setting role"),
        (signed().property("port", "https"), "setting port"),
        (signed().url("ftp://127.0.0.1"), "setting url"),
        (signed().property("host", "127.0.0.1/?x"), "setting host"),
    ];
    for (builder, cause) in cases {
        assert_error(builder.build(), ErrorKind::InvalidInput, cause);
    }
}

#[test]
fn secrets_reach_neither_debug_nor_errors() {
    let home = tempfile::tempdir().unwrap();
    save(home.path(), "connections.toml", "[default]\npassword = \"hunter2\\q\"");
    let base = || Config::builder().account("a-b").user("etl");
    let builders = [
        base().password("hunter2"),
        base().access_token("hunter2").private_key_passphrase("hunter2"),
        base().private_key("hunter2"),
        base().private_key_file("-----BEGIN PRIVATE KEY----- hunter2"),
        base().access_token("t").url("https://etl:hunter2@127.0.0.1"),
        Config::builder().uri("snowflake://etl:hunter2/hunter2@a-b/db"),
        Config::builder().uri("snowflake://etl:hunter2@a-b/db?hunter2"),
        base().variables([("SNOWFLAKE_HOME", home.path().to_str().unwrap()), ("SNOWFLAKE_TOKEN", "hunter2")]),
    ];
    for builder in builders {
        let shown = format!("{builder:?} {:?}", builder.clone().build());
        assert!(!shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn the_connection_is_a_setting_that_a_variable_gives_like_any_other() {
    let home = tempfile::tempdir().unwrap();
    save(home.path(), "connections.toml", CONNECTIONS);
    for variable in ["SNOWFLAKE_CONNECTION", "SNOWFLAKE_CONNECTION_NAME"] {
        let config = build(Config::builder(), home.path(), &[(variable, "second")]).unwrap();
        assert_eq!(config.account().name(), "MYORG-SECOND");
    }
}

#[test]
fn one_accounts_host_is_never_used_for_another() {
    let home = tempfile::tempdir().unwrap();
    let dev = || Config::builder().account("myorg-dev").access_token("dev");
    for (variable, setting) in [("SNOWFLAKE_HOST", "host"), ("SNOWFLAKE_URL", "url")] {
        let variables = [("SNOWFLAKE_ACCOUNT", "myorg-prod"), (variable, "prod.test"), ("SNOWFLAKE_TOKEN", "t")];
        let url = |builder| build(builder, home.path(), &variables).map(|config| config.url().to_owned());
        assert_eq!(url(Config::builder().account("myorg.prod")).unwrap(), "https://prod.test");
        for own in ["host", "url"] {
            assert_eq!(url(dev().property(own, "dev.test")).unwrap(), "https://dev.test");
        }
        assert_error(url(dev()), ErrorKind::InvalidInput, &format!("{setting} was given with the account MYORG-PROD"));
    }
    let plain = [("SNOWFLAKE_ACCOUNT", "myorg-prod"), ("SNOWFLAKE_PROTOCOL", "http"), ("SNOWFLAKE_PORT", "80")];
    assert_eq!(build(dev(), home.path(), &plain).unwrap().url(), "https://myorg-dev.snowflakecomputing.com");

    save(home.path(), "connections.toml", CONNECTIONS);
    assert_error(build(dev().connection("second"), home.path(), &[]), ErrorKind::InvalidInput, "MYORG-SECOND");
}

#[test]
fn one_accounts_token_or_password_is_never_sent_to_another() {
    let home = tempfile::tempdir().unwrap();
    let key = write_key_file(home.path());
    let dev = |credential| {
        let variables = [("SNOWFLAKE_ACCOUNT", "myorg-prod"), ("SNOWFLAKE_USER", "etl"), credential];
        build(Config::builder().account("myorg-dev"), home.path(), &variables)
    };
    for (variable, setting) in [("SNOWFLAKE_TOKEN", "token"), ("SNOWFLAKE_PASSWORD", "password")] {
        let says = format!("{setting} was given with the account MYORG-PROD, not MYORG-DEV");
        assert_error(dev((variable, "hunter2")), ErrorKind::InvalidInput, &says);
    }
    assert_eq!(credential(&dev(("SNOWFLAKE_PRIVATE_KEY_FILE", key.to_str().unwrap())).unwrap()), "KeyPair");
}

#[test]
fn no_part_of_a_password_that_was_not_escaped_is_repeated() {
    for password in ["a@b/hunter2", "a/hunter2", "a@b/c/hunter2", "a?hunter2", "a@b?hunter2"] {
        let error = Config::builder().uri(format!("snowflake://etl:{password}@a-b")).build().unwrap_err();
        assert!(!format!("{error} {error:?}").to_lowercase().contains("hunter2"), "{error}");
    }
}
