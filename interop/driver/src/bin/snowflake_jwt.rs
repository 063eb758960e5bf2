//! `snowflake_jwt KEY_FILE PASSPHRASE USER ACCOUNT…`: prints the host and a JWT for each account, a line each.
#![allow(clippy::print_stdout)]

use sastrugi_snowflake::{Account, PrivateKey};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [file, passphrase, user, accounts @ ..] = &arguments[..] else { return Err("too few arguments".into()) };
    let key = PrivateKey::from_file(file, Some(passphrase))?;
    for account in accounts {
        let account: Account = account.parse()?;
        println!("{} {}", account.host(), key.sign_jwt(&account, user)?);
    }
    Ok(())
}
