//! `sastrugi snowflake check`, which needs no account.

use crate::shell::{Shell, assert_mentions};

#[test]
fn check_exits_with_1_only_for_a_blocker() {
    let shell = Shell::with_orders();
    assert_mentions(&shell.ok("snowflake check shop.orders"), &["found nothing", "not checked: values"]);
    assert!(!shell.ok("snowflake check ./warehouse/shop/orders --depth data").contains("not checked: values"));
    shell.fails("snowflake check shop.orders --volume-url s3://lake/", 1, &["1 blocker"]);

    shell.ok("alter shop.orders add-column ids list<uuid>");
    assert_mentions(&shell.ok("snowflake check shop.orders"), &["warning: the column ids.element"]);

    shell.ok("upsert shop.orders orders.csv --on id,placed_at");
    let run = shell.run("snowflake check shop.orders");
    assert_eq!(run.code, Some(1));
    assert_mentions(&String::from_utf8(run.stdout).unwrap(), &["blocker: there are equality deletes", "fix: "]);
}
