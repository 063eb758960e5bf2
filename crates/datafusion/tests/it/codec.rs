use std::sync::Arc;

use sastrugi::Lake;
use sastrugi_datafusion::datafusion::physical_plan::collect;
use sastrugi_datafusion::internal::{Catalogs, ScanExec, decode, encode};
use sastrugi_datafusion::into_error;
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;

use crate::lab::{Lab, lines, nodes};

#[derive(Debug)]
struct OneCatalog(Lake);

#[async_trait::async_trait]
impl Catalogs for OneCatalog {
    async fn lake(&self, _: &str) -> sastrugi::Result<Lake> {
        Ok(self.0.clone())
    }
}

#[tokio::test]
async fn the_parts_of_a_scan_return_each_row_once_after_being_sent() {
    let lab = Lab::new(
        "CREATE TABLE t PARTITIONED BY (part) TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')
           AS SELECT value AS id, value % 7 AS part FROM range(200);
         DELETE FROM t WHERE id % 5 = 0",
    )
    .await;
    // Each partition is left with another residual.
    let query = "SELECT id FROM t WHERE part = 0 OR part < 3 AND id < 50 OR part > 4 AND id > 150";
    let (expected, plan) = (lab.run(query).await, lab.executed(query).await.1);
    let (scan, catalogs) =
        (nodes(&plan, "IcebergScanExec").remove(0), Arc::new(OneCatalog(Lake::new(lab.warehouse.reopen().await))));
    for parts in [1, 2, 9] {
        let mut rows = Vec::new();
        for part in scan.downcast_ref::<ScanExec>().unwrap().divide(parts) {
            let sent = decode(&encode(&*part).unwrap(), &[], catalogs.clone()).unwrap();
            rows.extend(lines(&collect(sent, lab.session.context().task_ctx()).await.unwrap()));
        }
        rows.sort();
        assert!(rows == expected && rows.len() > 40, "{parts} parts gave {rows:?}");
    }

    let mut later = encode(&*scan).unwrap();
    later[0] += 1;
    assert_error(decode(&later, &[], catalogs).map_err(into_error), ErrorKind::Unsupported, "plan version 2");
}
