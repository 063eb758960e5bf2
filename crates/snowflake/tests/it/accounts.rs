use sastrugi_snowflake::{Account, Config};
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;

#[test]
fn every_form_gives_its_host_and_its_name_for_signing_in() {
    let cases = [
        ("myorg-myacct", "myorg-myacct", "MYORG-MYACCT"),
        ("  MyOrg-MyAcct\n", "myorg-myacct", "MYORG-MYACCT"),
        ("myorg.myacct", "myorg-myacct", "MYORG-MYACCT"),
        ("myorg-my_acct", "myorg-my-acct", "MYORG-MY_ACCT"),
        ("myorg.my_acct", "myorg-my-acct", "MYORG-MY_ACCT"),
        ("xy12345", "xy12345", "XY12345"),
        ("xy12345.us-west-2", "xy12345", "XY12345"),
        ("xy12345.eu-central-1", "xy12345.eu-central-1", "XY12345"),
        ("xy12345.us-east-2.aws", "xy12345.us-east-2.aws", "XY12345"),
        ("xy12345.east-us-2.azure", "xy12345.east-us-2.azure", "XY12345"),
        ("xy12345.fhplus.us-gov-west-1.aws", "xy12345.fhplus.us-gov-west-1.aws", "XY12345"),
        ("myorg-myacct.privatelink", "myorg-myacct.privatelink", "MYORG-MYACCT"),
        ("xy12345.us-west-2.privatelink", "xy12345.us-west-2.privatelink", "XY12345"),
        ("acct-extid.global", "acct-extid.global", "ACCT"),
        ("myorg-myacct.snowflakecomputing.com", "myorg-myacct", "MYORG-MYACCT"),
        ("https://xy12345.eu-west-1.snowflakecomputing.com:443/console#/x?y", "xy12345.eu-west-1", "XY12345"),
        ("https://app.snowflake.com/myorg/my_acct/#/homepage", "myorg-my-acct", "MYORG-MY_ACCT"),
        ("https://app.snowflake.com/us-east-2.aws/xy12345/worksheets", "xy12345.us-east-2.aws", "XY12345"),
    ];
    for (text, host, name) in cases {
        let account: Account = text.parse().unwrap();
        assert_eq!((account.host(), account.name()), (&*format!("{host}.snowflakecomputing.com"), name), "{text}");
    }
}

#[test]
fn china_is_known_by_its_region_or_its_domain() {
    let host = |text: &str| text.parse::<Account>().unwrap().host().to_owned();
    assert_eq!(host("xy12345.cn-northwest-1.aws"), "xy12345.cn-northwest-1.aws.snowflakecomputing.cn");
    assert_eq!(host("https://myorg-myacct.snowflakecomputing.cn"), "myorg-myacct.snowflakecomputing.cn");
}

#[test]
fn a_separate_region_joins_a_bare_locator_only() {
    let host = |account, region| {
        let config = Config::builder().account(account).property("region", region).access_token("t").build();
        config.unwrap().account().host().replace(".snowflakecomputing.com", "")
    };
    assert_eq!(host("xy12345", "EU-CENTRAL-1"), "xy12345.eu-central-1");
    assert_eq!(host("xy12345", "us-west-2"), "xy12345");
    assert_eq!(host("xy12345.us-east-1", "eu-central-1"), "xy12345.us-east-1");
}

#[test]
fn an_account_cannot_name_a_host_outside_snowflake() {
    let long = "a".repeat(64);
    let others = ["https://example.org", "https://x.snowflakecomputing.com.example.org", "example.org/", "a#", "a?b"];
    let odd = ["", ".", "a..b", "a.", "a b", "ü", "-a", "_a", &long, "https://app.snowflake.com/myorg"];
    for text in others.iter().chain(&odd) {
        assert_error(text.parse::<Account>(), ErrorKind::InvalidInput, "account is not valid");
    }
    let error = "https://etl:hunter2@x.snowflakecomputing.com".parse::<Account>().unwrap_err();
    assert!(!error.to_string().contains("hunter2"), "{error}");
}
