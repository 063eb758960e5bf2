//! View metadata and its updates.

use sastrugi_spec::ErrorKind::{Conflict, CorruptFile, InvalidInput, Unsupported};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::update::{ViewRequirement, ViewUpdate};
use sastrugi_spec::view::{ViewMetadata, ViewRepresentation, ViewVersion, ViewVersionId};
use sastrugi_spec::{Field, Result, Schema, SchemaId, Type};
use serde_json::{Value as Json, json};

use crate::table::assert_fails;

fn schema(column: &str) -> Schema {
    Schema::new([Field::optional(1, column, Type::Long)]).unwrap()
}

fn version(sql: &str) -> ViewVersion {
    ViewVersion::new(["shop"], [ViewRepresentation::from_sql("spark", sql)])
}

fn view() -> ViewMetadata {
    ViewMetadata::new("s3://lake/v/", schema("n"), version("SELECT 1").with_schema_id(SchemaId(9))).unwrap()
}

fn replace(view: &ViewMetadata, schema: Schema, view_version: ViewVersion) -> Result<ViewMetadata> {
    view.apply(&[
        ViewUpdate::AddSchema { schema },
        ViewUpdate::AddViewVersion { view_version },
        ViewUpdate::SetCurrentViewVersion { view_version_id: ViewUpdate::LAST_ADDED.into() },
    ])
}

fn load(file: &Json) -> Result<ViewMetadata> {
    ViewMetadata::from_bytes(file.to_string().as_bytes())
}

fn log(view: &ViewMetadata) -> Vec<i32> {
    view.version_log().iter().map(|entry| entry.version_id().0).collect()
}

#[test]
fn new_view_is_written_as_the_spec_lays_out() {
    let view = view();
    let at = view.current_version().timestamp_ms();
    let expected = json!({
        "view-uuid": view.uuid(), "format-version": 1, "location": "s3://lake/v", "properties": {},
        "schemas": [schema("n")], "current-version-id": 1, "version-log": [{"version-id": 1, "timestamp-ms": at}],
        "versions": [{"version-id": 1, "schema-id": 0, "timestamp-ms": at, "summary": {}, "default-namespace": ["shop"],
            "representations": [{"type": "sql", "dialect": "spark", "sql": "SELECT 1"}]}],
    });
    assert_eq!(serde_json::from_slice::<Json>(&view.to_bytes().unwrap()).unwrap(), expected);
}

#[test]
fn replacing_adds_a_version_and_going_back_reuses_the_old_one() {
    let second = replace(&view(), schema("m"), version("SELECT 2")).unwrap();
    assert_eq!(second.current_version().sql("SPARK"), Some("SELECT 2"));
    assert_eq!((second.current_version().id(), second.current_schema().id()), (ViewVersionId(2), SchemaId(1)));
    let back = replace(&second, schema("n"), version("SELECT 1")).unwrap();
    assert_eq!((log(&back), back.versions().len(), back.schemas().len()), (vec![1, 2, 1], 2, 2));
}

#[test]
fn history_is_trimmed_but_never_loses_the_current_version() {
    let keep = |count: &str| {
        [ViewUpdate::SetProperties { updates: [("version.history.num-entries".to_owned(), count.to_owned())].into() }]
    };
    let view = (2..=12).fold(view(), |view, n| replace(&view, schema("n"), version(&format!("SELECT {n}"))).unwrap());
    assert_eq!((view.versions().len(), log(&view)), (10, (3..=12).collect()));
    let rolled_back = view.apply(&[ViewUpdate::SetCurrentViewVersion { view_version_id: ViewVersionId(3) }]).unwrap();
    let trimmed = rolled_back.apply(&keep("2")).unwrap();
    assert_eq!(trimmed.versions().iter().map(|version| version.id().0).collect::<Vec<_>>(), [3, 12]);
    assert_eq!(log(&trimmed), [12, 3]);
    assert_fails(view.apply(&keep("0")), InvalidInput, "positive");
}

#[test]
fn invalid_updates_are_refused() {
    let view = view();
    let twice =
        ViewVersion::new(["shop"], ["spark", "Spark"].map(|dialect| ViewRepresentation::from_sql(dialect, "x")));
    assert_fails(replace(&view, schema("n"), twice), InvalidInput, "two queries");
    assert_fails(replace(&view, schema("n"), ViewVersion::new(["shop"], [])), InvalidInput, "needs a query");
    assert_fails(replace(&view, schema("n"), version("x").with_schema_id(SchemaId(4))), InvalidInput, "no schema");
    for (update, kind, says) in [
        (ViewUpdate::AddViewVersion { view_version: version("x") }, InvalidInput, "added none"),
        (ViewUpdate::SetCurrentViewVersion { view_version_id: ViewVersionId(4) }, InvalidInput, "no version"),
        (ViewUpdate::AssignUuid { uuid: uuid::Uuid::nil() }, InvalidInput, "uuid"),
        (ViewUpdate::UpgradeFormatVersion { format_version: 2 }, Unsupported, "view format version 2"),
    ] {
        assert_fails(view.apply(&[update]), kind, says);
    }
    assert_fails(ViewRequirement::AssertViewUuid { uuid: uuid::Uuid::nil() }.check(&view), Conflict, "uuid");
}

#[test]
fn what_is_not_understood_survives_a_load_and_a_commit() {
    let mut file = json!(view());
    file["versions"][0]["representations"].as_array_mut().unwrap().push(json!({"type": "plan", "sql": [1]}));
    for place in ["", "/versions/0", "/versions/0/representations/0", "/version-log/0", "/schemas/0"] {
        file.pointer_mut(place).unwrap()["future"] = json!([place]);
    }
    let moved = load(&file).unwrap().apply(&[ViewUpdate::SetLocation { location: "/moved".into() }]).unwrap();
    file["location"] = json!("/moved");
    assert_eq!(json!(moved), file);
    assert_eq!(moved.current_version().representations()[1].sql(), None);
}

#[test]
fn wrong_files_are_refused_by_name() {
    assert_fails(load(&json!({"format-version": 2, "versions": 1})), Unsupported, "view format version 2");
    let mut dangling = json!(view());
    dangling["current-version-id"] = json!(5);
    assert_fails(load(&dangling), CorruptFile, "no version with id 5");
    assert_fails(load(&json!(TableMetadata::builder("/t", schema("n")).build().unwrap())), InvalidInput, "of a table");
    assert_fails(TableMetadata::from_bytes(&view().to_bytes().unwrap()), InvalidInput, "of a view");
}

#[test]
fn two_versions_or_schemas_with_one_id_are_corrupt() {
    for list in ["versions", "schemas"] {
        let mut file = json!(view());
        file[list] = json!([file[list][0], file[list][0]]);
        assert_fails(load(&file), CorruptFile, &format!("two {list} have the id"));
    }
}

#[test]
fn updates_and_requirements_have_the_json_form_of_the_protocol() {
    let view = view();
    let forms = json!([
        {"action": "assign-uuid", "uuid": view.uuid()},
        {"action": "upgrade-format-version", "format-version": 1},
        {"action": "add-schema", "schema": schema("m")},
        {"action": "set-location", "location": "/v"},
        {"action": "set-properties", "updates": {"a": "1", "write.metadata.compression-codec": "gzip"}},
        {"action": "remove-properties", "removals": ["a"]},
        {"action": "add-view-version", "view-version": version("SELECT 2").with_default_catalog("lake")},
        {"action": "set-current-view-version", "view-version-id": -1},
    ]);
    let updates: Vec<ViewUpdate> = serde_json::from_value(forms.clone()).unwrap();
    assert_eq!(json!(updates), forms);
    let next = view.apply(&updates).unwrap();
    assert_eq!((next.properties().len(), next.current_version().default_catalog()), (1, Some("lake")));
    assert_eq!(next.to_bytes().unwrap()[..2], [0x1f, 0x8b]);
    assert_eq!(ViewMetadata::from_bytes(&next.to_bytes().unwrap()).unwrap(), next);
    let requirement = ViewRequirement::AssertViewUuid { uuid: view.uuid() };
    assert_eq!(json!(requirement), json!({"type": "assert-view-uuid", "uuid": view.uuid()}));
}
