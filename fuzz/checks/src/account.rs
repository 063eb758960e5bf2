//! Snowflake account identifiers, as text.

use sastrugi_snowflake::Account;

use crate::Target;

/// Whatever is typed, the host that gets the credentials is a well-formed one of Snowflake's.
pub const TARGET: Target = Target { name: "account", check, seeds };

fn check(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    let account: Account = text.parse().ok()?;
    let (name, host) = (account.name(), account.host());

    assert!(host.ends_with(".snowflakecomputing.com") || host.ends_with(".snowflakecomputing.cn"), "{host}");
    assert!(host.len() <= 253);
    for label in host.split('.') {
        let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
        assert!((1..=63).contains(&label.len()) && label.bytes().all(is_plain), "{host}");
    }
    // A JWT's subject is the account, a dot and the user.
    assert!(!name.is_empty() && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_')));

    assert_eq!(format!(" {} ", text.to_ascii_uppercase()).parse::<Account>().unwrap(), account);
    assert_eq!(format!("https://{host}/console").parse::<Account>().unwrap().host(), host);
    Some(())
}

fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "myorg-my_account",
        "myorg.myaccount",
        "xy12345.us-east-2.aws",
        "xy12345.cn-north-1.aws",
        "myaccount-abc123.global",
        "https://myorg-myaccount.privatelink.snowflakecomputing.com:443/console/login?a#b",
        "https://app.snowflake.com/us-west-2/xy12345/worksheets",
        "app.snowflake.com/myorg/myaccount",
    ];
    seeds.map(Vec::from).into()
}
