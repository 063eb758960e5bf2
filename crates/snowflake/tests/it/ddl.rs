use sastrugi_snowflake::dialect::Identifier;
use sastrugi_snowflake::dialect::ddl::*;
use sastrugi_spec::{ErrorKind, Field, FormatVersion, Schema, Type, Value};
use sastrugi_testkit::assert_error;

use crate::dialect::schema;

fn name(text: &str) -> Identifier {
    text.parse().unwrap()
}

#[test]
fn columns_are_spelled_the_iceberg_way() {
    let columns = "a: int, b: float, c: double, d: decimal(9,2), e: string, f: fixed[4], g: timestamptz, \
                   h: struct<x: long not null, y: list<uuid>>, i: map<string, binary>";
    let create = CreateTable::new(&"s.t".parse().unwrap(), &schema(columns))
        .partition_by("bucket(8, a), truncate(2, e), hour(g)");
    assert_eq!(
        create.if_exists(IfExists::Keep).transient().to_sql().unwrap(),
        concat!(
            r#"CREATE TRANSIENT ICEBERG TABLE IF NOT EXISTS "S"."T" ("a" INT, "b" FLOAT, "c" DOUBLE, "d" NUMBER(9,2), "#,
            r#""e" STRING, "f" FIXED(4), "g" TIMESTAMP_LTZ(6), "h" OBJECT("x" LONG NOT NULL, "y" ARRAY(UUID)), "#,
            r#""i" MAP(STRING, BINARY)) PARTITION BY (BUCKET(8, "a"), TRUNCATE(2, "e"), HOUR("g")) CATALOG = 'SNOWFLAKE'"#
        )
    );
}

#[test]
fn names_defaults_and_options_stay_text() {
    let column = Field::required(1, "a\"; --", Type::String).with_write_default(Value::from("\\'")).with_doc("it's");
    let schema = Schema::new([column]).unwrap().with_identifier_field_ids([1.into()]);
    let create = CreateTable::new(&"t".parse().unwrap(), &schema).external_volume(&name("\"v'\"")).base_location("a'b");
    let create = create.option("path_layout", "FLAT").option("TARGET_FILE_SIZE", "16MB").property("k'", "v\\");
    assert_eq!(
        create.to_sql().unwrap(),
        concat!(
            r#"CREATE ICEBERG TABLE "T" ("a""; --" STRING NOT NULL DEFAULT '\\''' COMMENT 'it''s', PRIMARY KEY ("a""; --")) "#,
            r#"CATALOG = 'SNOWFLAKE' EXTERNAL_VOLUME = '"v''"' BASE_LOCATION = 'a''b' PATH_LAYOUT = FLAT "#,
            r#"TARGET_FILE_SIZE = '16MB' ICEBERG_VERSION = 3 TABLE_PROPERTIES = ('k''' = 'v\\')"#
        )
    );
    assert_error(create.option("a = 1; b", "1").to_sql(), ErrorKind::InvalidInput, "not the name of an option");
}

#[test]
fn what_snowflake_cannot_create_is_refused() {
    let create = |columns| CreateTable::new(&"t".parse().unwrap(), &schema(columns));
    assert_error(create("u: unknown").to_sql(), ErrorKind::Unsupported, "column u");
    assert_error(create("v: variant").format_version(FormatVersion::V2).to_sql(), ErrorKind::InvalidInput, "variant");
    assert_error(create("s: struct<a: int>").partition_by("s.a").to_sql(), ErrorKind::InvalidInput, "top-level");
}

#[test]
fn an_outside_table_is_registered_and_refreshed() {
    let table = "s.t".parse().unwrap();
    let register = RegisterTable::from_catalog(&table, &name("lake"), "shop", "o'rders").auto_refresh();
    assert_eq!(
        register.if_exists(IfExists::Replace).to_sql().unwrap(),
        r#"CREATE OR REPLACE ICEBERG TABLE "S"."T" CATALOG = '"LAKE"' CATALOG_TABLE_NAME = 'o''rders' CATALOG_NAMESPACE = 'shop' AUTO_REFRESH = TRUE"#
    );
    assert_eq!(refresh(&table), r#"ALTER ICEBERG TABLE "S"."T" REFRESH"#);
    assert_eq!(table_information(&table), r#"SELECT SYSTEM$GET_ICEBERG_TABLE_INFORMATION('"S"."T"')"#);
    assert_error(refresh_to(&table, "s3://lake/v1.json"), ErrorKind::InvalidInput, "base URL");
}

#[test]
fn volumes_take_icebergs_spelling_of_a_location() {
    let v = name("v");
    let cases = [
        (
            CreateExternalVolume::s3(&v, "s3://b/p", "arn:aws-us-gov:iam::1:role/r"),
            "'S3GOV' STORAGE_BASE_URL = 's3gov://b/p/'",
        ),
        (
            CreateExternalVolume::s3_compatible(&v, "s3://b", "https://host/", "id", "key"),
            "'s3compat://b/' CREDENTIALS = (AWS_KEY_ID = 'id'",
        ),
        (
            CreateExternalVolume::azure(&v, "abfss://c@a.dfs.core.windows.net/p", "t"),
            "'azure://a.blob.core.windows.net/c/p/'",
        ),
    ];
    for (volume, part) in cases {
        assert!(volume.to_sql().unwrap().contains(part), "{:?}", volume.to_sql());
    }
    assert_error(CreateExternalVolume::gcs(&v, "s3://b").to_sql(), ErrorKind::InvalidInput, "gs://");
}

#[test]
fn an_integration_has_its_secret_in_the_statement_and_not_in_debug() {
    let create =
        CreateCatalogIntegration::rest(&name("i"), "https://host/api", CatalogAuth::oauth("id", "hunter2", "a b"));
    let create = create.vended_credentials().option("REFRESH_INTERVAL_SECONDS", "30");
    assert_eq!(
        create.to_sql().unwrap(),
        concat!(
            r#"CREATE CATALOG INTEGRATION "I" CATALOG_SOURCE = ICEBERG_REST TABLE_FORMAT = ICEBERG REFRESH_INTERVAL_SECONDS = 30 "#,
            "REST_CONFIG = (CATALOG_URI = 'https://host/api' ACCESS_DELEGATION_MODE = VENDED_CREDENTIALS) REST_AUTHENTICATION = ",
            "(TYPE = OAUTH OAUTH_CLIENT_ID = 'id' OAUTH_CLIENT_SECRET = 'hunter2' OAUTH_ALLOWED_SCOPES = ('a', 'b')) ENABLED = TRUE"
        )
    );
    assert!(!format!("{create:?}").contains("hunter2"));
}
