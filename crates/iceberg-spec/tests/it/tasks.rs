//! Scan tasks: their serialised form, their splits, and which deletes they see.

use std::num::NonZeroU64;
use std::ops::Range;

use sastrugi_spec::{DeleteFile, ScanTask};
use serde_json::{Value as Json, json};

fn delete_file(sequence_number: i64, equality_ids: &[i32]) -> Json {
    json!({
        "path": format!("{sequence_number}-{}", equality_ids.len()), "format": "parquet", "file-size": 1, "record-count": 1,
        "sequence-number": sequence_number, "equality-ids": equality_ids, "vector-range": null,
    })
}

/// Version 1 of the form. Other processes rely on it, so a change to it needs a new version.
fn task_json() -> Json {
    let schema = json!({"type": "struct", "schema-id": 0, "fields": [{"id": 1, "name": "x", "required": false, "type": "double"}]});
    let predicate = |condition| json!({"predicate": {"field": 1, "name": "x", "type": "double", "in_optional_struct": false, "condition": condition}});
    json!({
        "version": 1, "path": "s3://lake/a", "format": "parquet", "file-size": 100, "record-count": 7,
        "byte-range": null, "split-offsets": [], "sequence-number": 5, "first-row-id": 70,
        "spec": {"spec-id": 2, "fields": [{"source-id": 1, "field-id": 1000, "name": "x", "transform": "identity"}]},
        "partition": [{"double": "NaN"}],
        "columns": {"projection": schema, "tested": schema, "name-mapping": null, "partition-fields": []},
        "residual": [{"or": 2}, predicate(json!("is_null")), predicate(json!({"compare": ["lt", {"double": "-0.0"}]}))],
        "nan-free": [],
        "deletes": [
            {"shared_as": null, "files": [delete_file(4, &[]), delete_file(5, &[])]},
            {"shared_as": null, "files": [delete_file(5, &[1]), delete_file(6, &[1])]},
        ],
    })
}

fn task_with(changes: Json) -> serde_json::Result<ScanTask> {
    let mut json = task_json();
    json.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(json)
}

fn splits(task: &ScanTask, size: u64) -> Vec<Option<Range<u64>>> {
    task.split(NonZeroU64::new(size).unwrap()).map(|split| split.byte_range()).collect()
}

#[test]
fn the_serialised_form_is_fixed_and_another_version_is_refused() {
    let task = task_with(json!({})).unwrap();
    assert_eq!(task.residual().to_string(), "x IS NULL OR x < -0.0");
    assert_eq!(serde_json::to_value(&task).unwrap(), task_json());
    assert!(task_with(json!({"version": 2})).unwrap_err().to_string().contains("version 2 is not supported"));
}

#[test]
fn positions_are_deleted_in_their_own_commit_and_keys_only_later() {
    assert_eq!(task_with(json!({})).unwrap().deletes().map(DeleteFile::path).collect::<Vec<_>>(), ["5-0", "6-1"]);
}

#[test]
fn the_row_count_is_known_only_for_a_whole_file_with_no_filter_and_no_delete() {
    let count = |changes| task_with(changes).unwrap().exact_row_count();
    assert_eq!(count(json!({"deletes": [], "residual": ["true"]})), Some(7));
    assert_eq!(count(json!({"sequence-number": 6, "residual": ["true"]})), Some(7));
    assert_eq!(count(json!({"residual": ["true"]})), None);
    assert_eq!(count(json!({"deletes": []})), None);
    assert_eq!(count(json!({"deletes": [], "residual": ["true"], "byte-range": {"start": 0, "end": 50}})), None);
}

#[test]
fn splits_leave_no_gap_and_the_last_has_no_end() {
    let task = task_with(json!({})).unwrap();
    assert_eq!(splits(&task, 40), [Some(0..40), Some(40..80), Some(80..u64::MAX)]);
    assert_eq!((splits(&task, 100), splits(&task, u64::MAX)), (vec![None], vec![None]));
    let part = task_with(json!({"byte-range": {"start": 40, "end": 80}})).unwrap();
    assert_eq!(splits(&part, 30), [Some(40..70), Some(70..80)]);
}

#[test]
fn splits_fall_between_row_groups_however_those_are_listed() {
    let with_offsets = |offsets: &[u64]| task_with(json!({"split-offsets": offsets})).unwrap();
    assert_eq!(splits(&with_offsets(&[4, 30, 45, 90]), 40), [Some(0..45), Some(45..90), Some(90..u64::MAX)]);
    assert_eq!(splits(&with_offsets(&[4, 60, 30, 60, 500]), 1), [Some(0..60), Some(60..u64::MAX)]);
}
