//! Makes calls with awkward names to the catalog at the given URI. The server judges them.
//!
//! Usage: `awkward_calls URI [KEY=VALUE]…`

use std::collections::BTreeMap;

use futures::TryStreamExt;
use sastrugi_catalog::{Catalog, Namespace, TableName};
use sastrugi_rest_client::RestCatalog;
use sastrugi_spec::Result;

const NAMES: [&str; 10] =
    ["plain", "a b", "a+b", "100%", "a%20b", "a/b", "x#1?y=2&z", "größe 雪", "~_-.!*'()", "a..b:c@d,e;f"];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let settings = arguments.iter().skip(1).filter_map(|setting| setting.split_once('='));
    let catalog =
        RestCatalog::builder(arguments.first().cloned().unwrap_or_default()).properties(settings).connect().await?;
    for name in NAMES {
        let namespace = Namespace::new([name, "inner"])?;
        catalog.create_namespace(&namespace, BTreeMap::from([("note".to_owned(), name.to_owned())])).await?;
        catalog.list_namespaces(Some(&namespace)).try_collect::<Vec<_>>().await?;
        let table = TableName::new(namespace, name)?;
        catalog.table_exists(&table).await?;
        catalog.purge_table(&table).await?;
    }
    Ok(())
}
