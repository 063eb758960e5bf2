//! A filter keeps the same rows whether the scan applies it or DataFusion does.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::lab::{Lab, nodes};

/// Each column with its type, its values, and more literals to compare it with.
const COLUMNS: [(&str, &str, &[&str], &[&str]); 11] = [
    ("i", "INT", &["-2147483648", "0", "7", "2147483647"], &["6.5", "7.0", "4294967303", "'7'", "7e0"]),
    ("l", "BIGINT", &["-1", "9007199254740993", "9223372036854775807"], &["9007199254740992", "-0.5"]),
    ("d", "DECIMAL(9, 2)", &["-0.01", "1.50", "9999999.99"], &["1.5", "1.505", "2", "10000000000"]),
    ("f", "FLOAT", &["0.1", "-0e0", "'NaN'::FLOAT", "'inf'::FLOAT"], &["0", "0.1e0", "16777217"]),
    ("x", "DOUBLE", &["0.1", "-0e0", "1e-300", "1e300", "'NaN'::DOUBLE"], &["0", "0.30000000000000004"]),
    ("s", "STRING", &["''", "'a'", "'a%'", "'a_b'", "'é'", "'😀'"], &["'b'", "'A'"]),
    ("day", "DATE", &["DATE '1969-12-31'", "DATE '2024-01-31'"], &["'2024-01-31'", "TIMESTAMP '2024-01-31 10:00:00'"]),
    ("at", "TIMESTAMP", &["'1969-12-31 23:59:59.999999'", "'2024-01-31 10:00:00'", "'9999-12-31'"], &["'2024-01-31'"]),
    ("z", "TIMESTAMPTZ", &["'2024-01-31 10:00:00+02:00'", "'0001-01-01'"], &["TIMESTAMPTZ '2024-01-31 08:00:00Z'"]),
    ("u", "UUID", &["'00000000-0000-0000-0000-000000000001'", "'ffffffff-0000-0000-0000-000000000000'"], &[]),
    ("b", "BOOLEAN", &["TRUE", "FALSE"], &[]),
];

fn filter(random: &mut StdRng, depth: u32) -> String {
    let (name, _, values, more) = COLUMNS.choose(random).unwrap();
    let name = if *name == "i" && random.random() { "n.i" } else { name };
    let literals = [*values, *more, &["NULL"]].concat();
    let [a, b] = [(); 2].map(|()| *literals.choose(random).unwrap());
    let not = ["", "NOT"].choose(random).unwrap();
    match random.random_range(0..if depth == 0 { 8 } else { 14 }) {
        0..=2 => format!("{name} {} {a}", ["=", "<>", "<", "<=", ">", ">="].choose(random).unwrap()),
        3 => format!("{a} < {name}"),
        4 => format!("{name} {not} IN ({a}, {b}, {}, {})", values[0], values[1]),
        5 => format!("{name} {not} BETWEEN {a} AND {b}"),
        6 => format!("{name} IS {not} NULL"),
        7 => {
            let odd =
                ["s LIKE 'a%'", "s LIKE 'a_%'", r"s LIKE 'a\%%'", "isnan(x)", "b", "starts_with(s, 'é')", "l % 2 = 1"];
            format!("{not} {}", odd.choose(random).unwrap())
        }
        8 | 9 => format!("NOT ({})", filter(random, depth - 1)),
        choice => {
            format!("({}) {} ({})", filter(random, depth - 1), ["AND", "OR"][choice % 2], filter(random, depth - 1))
        }
    }
}

#[tokio::test]
async fn a_pushed_filter_keeps_the_rows_that_datafusion_keeps() {
    let random = &mut StdRng::seed_from_u64(1);
    let columns = COLUMNS.map(|(name, ty, ..)| format!("{name} {ty}")).join(", ");
    let lab =
        Lab::new(&format!("CREATE TABLE t (id INT, {columns}, n STRUCT<i: INT>) PARTITIONED BY (b, year(day))")).await;
    let row = |id| {
        let values = COLUMNS.map(|(_, _, values, _)| *[values, &["NULL"]].concat().choose(random).unwrap());
        let nested = if id % 5 == 0 { "NULL".to_owned() } else { format!("{{'i': {}}}", values[0]) };
        format!("({id}, {}, {nested})", values.join(", "))
    };
    lab.run(&format!("INSERT INTO t VALUES {}", (0..40).map(row).collect::<Vec<_>>().join(", "))).await;
    lab.run("CREATE TEMPORARY TABLE copy AS SELECT * FROM t").await;

    let (mut pushed, mut telling) = (0, 0);
    for _ in 0..200 {
        let filter = filter(random, 2);
        let expected = lab.run(&format!("SELECT id FROM copy WHERE {filter}")).await;
        let (mut rows, plan) = lab.executed(&format!("SELECT id FROM t WHERE {filter}")).await;
        rows.sort();
        assert_eq!(rows, expected, "{filter}");
        pushed += usize::from(nodes(&plan, "FilterExec").is_empty());
        telling += usize::from((1..40).contains(&rows.len()));
    }
    assert!(pushed > 150 && telling > 100, "{pushed} filters were pushed down, and {telling} kept some rows");
}

#[tokio::test]
async fn a_long_list_or_chain_is_pushed_down() {
    let lab = Lab::new("CREATE TABLE t AS SELECT value AS id FROM range(10)").await;
    let ids = || (7..3000).map(|id| id.to_string());
    lab.check(&format!("SELECT id FROM t WHERE id IN ({})", ids().collect::<Vec<_>>().join(", ")), &["7", "8", "9"])
        .await;
    let chain = ids().take(200).map(|id| format!("id = {id}")).collect::<Vec<_>>().join(" OR ");
    assert_eq!(lab.metric(&format!("SELECT id FROM t WHERE {chain}"), "output_rows").await, 3);
}
