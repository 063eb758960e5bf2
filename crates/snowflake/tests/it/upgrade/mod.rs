//! The v3 upgrade and its restore, on the SQL stand-in.

mod dry_run;
mod restoring;
mod upgrading;

use sastrugi_snowflake::Config;
use sastrugi_snowflake::dialect::ObjectName;
use sastrugi_snowflake::sql::Client;
use sastrugi_testkit::snowflake_tables::Account;

async fn start() -> (Account, Client, ObjectName) {
    let account = Account::start().await;
    let config = Config::builder().account("myorg-myaccount").access_token("token").url(account.url());
    let config = config.property("max_retries", "0").build().unwrap();
    let client = Client::connect(&config).await.unwrap();
    (account, client, "shop.orders".parse().unwrap())
}

/// The statements that change anything, without the quotes and the schema.
fn changes(account: &Account) -> Vec<String> {
    let is_look = |sql: &String| ["SHOW", "DESC", "SELECT"].iter().any(|verb| sql.starts_with(verb));
    account.texts().iter().filter(|sql| !is_look(sql)).map(|sql| short(sql)).collect()
}

fn short(sql: &str) -> String {
    sql.replace("\"ANALYTICS\".\"SHOP\".", "").replace('"', "")
}

/// Each table with its version, as `ORDERS:2`.
fn tables(account: &Account) -> String {
    account.state().tables.iter().map(|(name, version)| format!("{name}:{version}")).collect::<Vec<_>>().join(" ")
}
