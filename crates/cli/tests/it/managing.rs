//! The `namespace` and `table` commands.

use crate::shell::{Shell, assert_mentions};

#[test]
fn namespace_is_created_changed_and_dropped() {
    let shell = Shell::new();
    shell.ok("namespace create shop.eu --property owner=sales --property tier=1");
    assert_eq!(shell.ok("namespace list"), "shop\nshop.eu\n");
    shell.fails("namespace create shop.eu", 1, &["already exists"]);
    shell.ok("namespace create shop.eu --if-not-exists --property owner=nobody");
    assert_eq!(shell.ok("namespace properties shop.eu `note=a = b` --unset tier"), "note=a = b\nowner=sales\n");
    shell.fails("namespace properties shop.eu a=1 --unset a", 2, &["both set and unset"]);
    shell.fails("namespace drop shop", 1, &["not empty"]);
    shell.ok("namespace drop shop.eu");
    shell.fails("namespace drop shop.eu", 1, &["no namespace shop.eu"]);
    shell.ok("namespace drop shop.eu --if-exists");
}

#[test]
fn created_table_has_what_was_asked_for() {
    let shell = Shell::new();
    let create =
        "table create shop.t --column `id=long NOT NULL` --column `unit price=decimal(9, 2)` --column day=date";
    shell.ok(&format!("{create} --partition-by month(day) --sort-by `id desc` --format-version 3 --property a=b"));
    let metadata: serde_json::Value = serde_json::from_str(&shell.ok("describe shop.t --json")).unwrap();
    let fields = serde_json::json!([
        {"id": 1, "name": "id", "required": true, "type": "long"},
        {"id": 2, "name": "unit price", "required": false, "type": "decimal(9, 2)"},
        {"id": 3, "name": "day", "required": false, "type": "date"},
    ]);
    assert_eq!((&metadata["schemas"][0]["fields"], &metadata["format-version"]), (&fields, &3.into()));
    assert_mentions(&shell.ok("describe shop.t"), &["month(day)", "id DESC"]);
    shell.fails(create, 1, &["already exists"]);
    shell.ok(&format!("{create} --if-not-exists"));

    shell.write("schema.json", metadata["schemas"][0].to_string());
    shell.ok("table create shop.copy --schema schema.json");
    assert_eq!(shell.ok("scan shop.copy --format csv"), "id,unit price,day\n");
    shell.fails("table create shop.u --column id=integerish", 2, &["integerish"]);
    shell.fails("table create ./u --column id=int", 2, &["namespace.name"]);
}

#[test]
fn table_keeps_its_rows_through_rename_drop_and_register() {
    let shell = Shell::with_orders();
    shell.ok("table rename shop.orders shop.old");
    shell.fails("table drop shop.old --purge", 1, &["does not support"]);
    shell.ok("table drop shop.old");
    shell.fails("table drop shop.old", 1, &["no such table"]);
    shell.ok("table drop shop.old --if-exists");

    let mut files = shell.files("warehouse/shop/orders/metadata");
    files.retain(|file| file.to_str().unwrap().ends_with(".metadata.json"));
    let newest = files.last().unwrap().strip_prefix(shell.path("")).unwrap().display();
    shell.ok(&format!("table register archive.orders {newest}"));
    assert_eq!((shell.ok("ls"), shell.ok("count archive.orders")), ("archive.orders\n".into(), "3\n".into()));
}

#[test]
fn table_properties_change_in_one_commit() {
    let shell = Shell::with_orders();
    shell.ok("table properties shop.orders a=1 b=2");
    let shown = shell.ok("table properties shop.orders c=3 --unset a");
    assert!(shown.starts_with("b=2\nc=3\n"), "{shown}");
    assert_eq!(shell.ok("table properties shop.orders"), shown);
    shell.fails("table properties shop.orders format-version=3", 2, &["format-version"]);
}

#[test]
fn set_may_stand_at_any_depth_of_a_command() {
    let shell = Shell::new();
    shell.ok("--set name=a namespace --set name=b create --set name=c shop");
    assert_eq!(shell.ok("namespace list --set name=c"), "shop\n");
    assert_eq!(shell.ok("namespace list --set name=a"), "");
}
