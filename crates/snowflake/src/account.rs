//! Account identifiers, and the hosts that they stand for.

use std::fmt;
use std::str::FromStr;

use sastrugi_spec::{Error, Result};

const DOMAIN: &str = "snowflakecomputing.com";
const CHINA_DOMAIN: &str = "snowflakecomputing.cn";
const SNOWSIGHT: &str = "app.snowflake.com";
/// The one region that is left out of host names.
const FIRST_REGION: &str = "us-west-2";
const MAX_LABEL_LENGTH: usize = 63;
const MAX_HOST_LENGTH: usize = 253;

/// A Snowflake account: where it is reached, and what it is called when signing in.
///
/// | Given as | [`name`](Self::name) | [`host`](Self::host), before `.snowflakecomputing.com` |
/// |---|---|---|
/// | `myorg-myaccount`, `myorg.myaccount` | `MYORG-MYACCOUNT` | `myorg-myaccount` |
/// | `myorg-my_account` | `MYORG-MY_ACCOUNT` | `myorg-my-account` |
/// | `xy12345`, `xy12345.eu-central-1`, `xy12345.us-east-2.aws` | `XY12345` | as given |
/// | `myorg-myaccount.privatelink` | `MYORG-MYACCOUNT` | as given |
/// | The account's host or URL, or a URL of Snowsight | as for the identifier in it | |
///
/// ```
/// use sastrugi_snowflake::Account;
///
/// let account: Account = "https://xy12345.eu-central-1.snowflakecomputing.com/console/login".parse()?;
/// assert_eq!(account.name(), "XY12345");
/// assert_eq!(account.host(), "xy12345.eu-central-1.snowflakecomputing.com");
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account {
    name: String,
    host: String,
}

impl Account {
    /// The name in a JWT and in a login: in capitals, with no region or cloud.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The host name of the account's APIs.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Parses an identifier, with the `region` setting that older configurations keep apart from their locator.
    pub(crate) fn in_region(text: &str, region: Option<&str>) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        let (identifier, domain) = identifier_in(&text)?;
        let mut labels: Vec<&str> = identifier.split('.').collect();
        let region = region.map(|region| region.trim().to_ascii_lowercase());
        if let (Some(region), [_], None) = (&region, &labels[..], domain) {
            labels.extend(region.split('.'));
        }
        if labels[1..] == [FIRST_REGION] {
            labels.truncate(1);
        }
        labels.iter().try_for_each(|label| check_label(label))?;

        let (first, rest) = (labels[0], &labels[1..]);
        let name = match rest.first() {
            Some(&"global") => first.rsplit_once('-').map_or(first, |(name, _external_id)| name),
            _ => first,
        };
        let in_china = rest.first().is_some_and(|region| region.starts_with("cn-"));
        let domain = domain.unwrap_or(if in_china { CHINA_DOMAIN } else { DOMAIN });
        // Both spellings reach the account, and TLS libraries may refuse an underscore under a wildcard certificate.
        let first = first.replace('_', "-");
        let host = [&[first.as_str()], rest, &[domain]].concat().join(".");
        if host.len() > MAX_HOST_LENGTH {
            return Err(malformed("it is too long for a host name"));
        }
        Ok(Self { name: name.to_ascii_uppercase(), host })
    }
}

/// The identifier in what was typed or pasted, and the domain if that was part of it.
fn identifier_in(text: &str) -> Result<(String, Option<&'static str>)> {
    let after_scheme = ["https://", "http://"].iter().find_map(|scheme| text.strip_prefix(scheme));
    let mut segments = after_scheme.unwrap_or(text).split(['/', '?', '#']);
    let authority = segments.next().unwrap_or_default();
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => authority,
    };
    for domain in [DOMAIN, CHINA_DOMAIN] {
        if let Some(identifier) = host.strip_suffix(domain).and_then(|rest| rest.strip_suffix('.')) {
            return Ok((identifier.to_owned(), Some(domain)));
        }
    }
    if host == SNOWSIGHT {
        return match (segments.next(), segments.next()) {
            (Some(""), _) | (_, None | Some("")) | (None, _) => Err(malformed("this URL of Snowsight names none")),
            (Some(region), Some(locator)) if region.contains(['-', '.']) => Ok((format!("{locator}.{region}"), None)),
            (Some(organization), Some(account)) => Ok((format!("{organization}-{account}"), None)),
        };
    }
    if after_scheme.is_some() {
        return Err(malformed("the URL is not Snowflake's; a stand-in or a proxy goes in the setting `url`"));
    }
    // SQL writes `myorg.myaccount`. A region that stands without a cloud always has a hyphen.
    let identifier = match text.split_once('.') {
        Some((organization, account))
            if !account.is_empty()
                && !account.contains(['-', '.'])
                && !["privatelink", "global"].contains(&account) =>
        {
            format!("{organization}-{account}")
        }
        _ => text.to_owned(),
    };
    Ok((identifier, None))
}

fn check_label(label: &str) -> Result<()> {
    if let Some(odd) = label.chars().find(|c| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-')) {
        return Err(malformed(format_args!("it holds {odd:?}")));
    }
    match label.len() {
        0 => Err(malformed("it is empty, or has an empty part")),
        1..=MAX_LABEL_LENGTH if label.starts_with(['-', '_']) => {
            Err(malformed("a part starts with a hyphen or an underscore"))
        }
        1..=MAX_LABEL_LENGTH => Ok(()),
        _ => Err(malformed(format_args!("a part is longer than {MAX_LABEL_LENGTH} characters"))),
    }
}

/// It does not repeat the text, since a pasted URL may hold a password.
fn malformed(cause: impl fmt::Display) -> Error {
    Error::invalid(format_args!(
        "the Snowflake account is not valid: {cause} (write it as myorg-myaccount or xy12345.eu-central-1)"
    ))
}

impl FromStr for Account {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::in_region(text, None)
    }
}

/// The [`name`](Account::name).
impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
