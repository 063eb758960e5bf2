//! Named catalogs.

use crate::shell::{Shell, assert_mentions};

const CONFIG: &str = "\
default-catalog = \"Main_Lake\"

[catalog.main-lake]
uri = \"lakes/main\"

[catalog.prod]
uri = \"postgres://etl:hunter2@127.0.0.1:1/lake?password=hunter2\"
s3.path-style-access = true
\"s3.secret-access-key\" = \"hunter2\"
";

fn with_config(config: impl AsRef<[u8]>) -> Shell {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("sastrugi")).unwrap();
    shell.write("sastrugi/config.toml", config);
    shell
}

#[test]
fn default_catalog_is_used_and_its_folder_is_beside_the_file() {
    let shell = with_config(CONFIG);
    shell.ok("namespace create shop");
    assert!(shell.path("sastrugi/lakes/main/catalog.db").is_file());
    assert_eq!(shell.ok("namespace list --catalog MAIN-LAKE"), "shop\n");
    shell.fails("ls --catalog ./main-lake", 1, &["no catalog here"]);
}

#[test]
fn listing_shows_no_secret_however_the_file_was_saved() {
    let utf16: Vec<u8> = format!("\u{feff}{CONFIG}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        CONFIG.to_owned(),
        format!("\u{feff}{}", CONFIG.replace('\n', "\r\n")),
        format!("# Lakes\r{}\n", CONFIG.replace('\n', "\r")),
        CONFIG.replace("uri =", "URI ="),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let listing = with_config(bytes).ok("catalogs");
        assert!(listing.starts_with("main-lake (default)\t"), "{listing}");
        assert!(listing.ends_with("prod\tpostgres://127.0.0.1:1/lake\ts3.path-style-access, s3.secret-access-key\n"));
    }
}

#[test]
fn options_come_before_variables_and_those_before_the_file() {
    let shell = with_config("[catalog.dev]\nuri = '../lake'\nwarehouse = 'from-file'");
    for (table, variable, options, folder) in [
        ("a", None, "", "from-file"),
        ("b", Some("from-variable"), "", "from-variable"),
        ("c", Some("from-variable"), "--set warehouse=from-option", "from-option"),
    ] {
        let mut command = shell.command(&format!("--catalog dev table create n.{table} --column id=long {options}"));
        command.envs(variable.map(|value| ("SASTRUGI_CATALOG__DEV__WAREHOUSE", value)));
        assert!(command.output().unwrap().status.success());
        assert!(shell.path(&format!("{folder}/n/{table}/metadata")).is_dir());
    }
}

#[test]
fn catalog_can_come_from_variables_alone() {
    let variables = [("SASTRUGI_CATALOG__MY_CI__URI", "lake"), ("SASTRUGI_CATALOG__MY_CI__S3__ACCESS_KEY_ID", "k")];
    let shell = Shell::new();
    let output = shell.command("catalogs").envs(variables).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "my-ci\tlake\ts3.access-key-id\n");
}

#[test]
fn misspelt_name_makes_no_new_catalog() {
    let shell = with_config(CONFIG);
    shell.fails("--catalog prud namespace create shop", 1, &["main-lake, prod", "./prud"]);
    assert!(!shell.path("prud").exists());
}

#[test]
fn mistake_in_the_file_is_located_and_no_value_is_echoed() {
    for (config, cause) in [
        ("[catalog.a]\ntoken = hunter2", "line 2"),
        ("[catalog.a]\n\nuri = \"C:\\lake\\hunter2\"", "single quotes"),
        ("[catalog.a]\ntoken =\u{a0}'hunter2'", "no-break space"),
        ("[catalogs.a]\nuri = 'hunter2'", "catalogs is out of place"),
        ("[catalog.a]\nuri = 'hunter2'\ndefault-catalog = 'a'", "above the first section"),
        ("[catalog.a]\nuri = 'hunter2\0'", "line 2 is not text in UTF-8"),
        ("[catalog]\nuri = 'hunter2'", "[catalog.NAME]"),
        ("[catalog.a]\ns3.token = 'hunter2'\n's3.token' = 'hunter2'", "s3.token is set twice"),
        ("[catalog.a]\nscope = ['hunter2']", "scope must be text"),
        ("default-catalog = 'a'\n[catalog.a]\nurl = 'hunter2'", "has no uri"),
        ("default-catalog = 'b'\n[catalog.a]\nuri = 'hunter2'", "default-catalog"),
    ] {
        let run = with_config(config).run("ls");
        assert_mentions(&run.stderr, &[cause]);
        assert!(run.code == Some(1) && !run.stderr.contains("hunter2"), "{}", run.stderr);
    }
}

#[test]
fn tilde_in_a_path_is_the_home_folder() {
    let shell = with_config("[catalog.dev]\nuri = '~/lake'\nwarehouse = '~/tables'");
    shell.ok("--catalog dev table create n.t --column id=long");
    assert!(shell.path("lake/catalog.db").is_file() && shell.path("tables/n/t").is_dir());
}

#[test]
fn file_of_release_0_1_0_is_read_whole() {
    let shell = with_config(include_str!("../releases/0.1.0/config.toml"));
    let expected = [
        format!("home\t{}\t", shell.path("lake").display()),
        "inline\tfile:///data/lake\t".to_owned(),
        format!("main-lake (default)\t{}\tname, warehouse", shell.path("sastrugi").join("lakes/main").display()),
        "rest\thttp://127.0.0.1:1/api\theader.X-Team, rest-page-size, s3.path-style-access, s3.region, \
         storage.request-timeout"
            .to_owned(),
    ];
    assert_eq!(shell.ok("catalogs").lines().collect::<Vec<_>>(), expected);

    shell.ok("table create n.t --column id=long");
    assert!(shell.path("tables/n/t").is_dir());
    assert_eq!(shell.ok("ls --catalog sastrugi/lakes/main --set name=sales"), "n.t\n");
}
