//! Prints the statements with which a restore of `ANALYTICS.SHOP.ORDERS (ID, NOTE)` compares and applies later changes.
//!
//! The stand-in that they are taken from runs no SQL, so a test gives them to one that does.
#![allow(clippy::print_stdout)]

use sastrugi_snowflake::Config;
use sastrugi_snowflake::sql::Client;
use sastrugi_snowflake::upgrade::{LaterChanges, Restore};
use sastrugi_testkit::snowflake_sql::Reply;
use sastrugi_testkit::snowflake_tables::Account;

#[tokio::main]
async fn main() -> sastrugi_spec::Result<()> {
    let account = Account::start().await;
    account.state().tables.insert("ORDERS".to_owned(), 3);
    account.state().changes = (1, 1);
    account.answer("DESC TABLE", Reply::rows(["name"], [["ID"], ["NOTE"]]));
    let client =
        Client::connect(&Config::builder().account("a-b").access_token("t").url(account.url()).build()?).await?;
    Restore::new(&client, &"shop.orders".parse()?).as_of_ms(0).later_changes(LaterChanges::Apply).await?;
    account.texts().iter().filter(|sql| sql.contains(" MINUS ")).for_each(|sql| println!("{sql}"));
    Ok(())
}
