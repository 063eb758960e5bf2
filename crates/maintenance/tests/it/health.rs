//! What is worth running.

use sastrugi_maintenance::{Advice, Health, TableMaintenanceExt};
use sastrugi_spec::FormatVersion::V2;
use sastrugi_testkit::Warehouse;
use sastrugi_writer::TableWriteExt;

use crate::fixture::Fixture;
use crate::people::{create, people};

#[tokio::test]
async fn a_shared_delete_file_counts_once() {
    let health = Health::of(&Fixture::with_deletes("partition").await.table).await.unwrap();
    assert_eq!((health.deleted_fraction(), health.advice()), (0.2, &[Advice::Compact(7)][..]));
}

#[tokio::test]
async fn advice_goes_away_once_it_is_followed() {
    let warehouse = Warehouse::new().await;
    let mut table = create(&warehouse, V2, "", &[("history.expire.max-snapshot-age-ms", "0")]).await;
    assert_eq!(Health::of(&table).await.unwrap().advice(), []);
    for id in 0..12 {
        table = table.append([people([id])]).await.unwrap();
    }
    std::thread::sleep(std::time::Duration::from_millis(20));
    assert_eq!(
        Health::of(&table).await.unwrap().advice(),
        [Advice::Compact(12), Advice::RewriteManifests(12), Advice::Expire(11)]
    );
    table.compact().await.unwrap();
    assert_eq!(Health::of(table.expire().await.unwrap().table()).await.unwrap().advice(), []);
}
