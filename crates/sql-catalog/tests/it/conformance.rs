use std::sync::Arc;

use sastrugi_sql_catalog::SqlCatalog;
use sastrugi_testkit::suite::{Feature, Subject};
use sastrugi_testkit::{FaultyCatalog, Warehouse, catalog_suite};

catalog_suite!(layout_v1, {
    let folder = tempfile::tempdir().unwrap();
    Subject::new(Arc::new(SqlCatalog::open(&folder).await.unwrap())).keep(folder)
});

catalog_suite!(layout_v0, {
    let warehouse = Warehouse::new().await;
    crate::database(warehouse.path()).execute_batch("ALTER TABLE iceberg_tables DROP COLUMN iceberg_type").unwrap();
    Subject::new(warehouse.reopen().await).without(Feature::Views).keep(warehouse)
});

catalog_suite!(behind_a_faulty_catalog_with_no_faults, {
    let warehouse = Warehouse::new().await;
    Subject::new(FaultyCatalog::new(warehouse.catalog())).keep(warehouse)
});
