//! Filters.

mod binding;
mod limits;
mod properties;
mod pruning;
mod text;

use sastrugi_spec::expr::{BoundExpr, Filter};
use sastrugi_spec::{Field, FieldId, ListType, Schema, StructType, Type};

/// A column of each type, and some nested ones.
fn schema() -> Schema {
    let columns = "i int, l long, f float, d double, m decimal(4,2), day date, t time, ts timestamp, tz timestamptz, \
                   ns timestamp_ns, s string, u uuid, bin binary, fix fixed[2], ok boolean, v variant, none unknown";
    let flat = columns.split(", ").zip(1..).map(|(column, id)| {
        let (name, ty) = column.split_once(' ').unwrap();
        Field::optional(id, name, ty.parse().unwrap())
    });
    let others = [
        Field::required(30, "key", Type::Long),
        Field::optional(31, "Order Id", Type::Int),
        Field::optional(32, "point", Type::Struct(StructType::new([Field::required(33, "x", Type::Int)]))),
        Field::optional(34, "tags", Type::List(ListType::new(Field::optional(35, "", Type::String)))),
    ];
    Schema::new(flat.chain(others)).unwrap()
}

fn id(column: &str) -> FieldId {
    schema().resolve(&column.into()).unwrap().id()
}

fn bind(filter: impl Into<Filter>) -> BoundExpr {
    filter.into().bind(&schema()).unwrap()
}

fn refusal(filter: impl Into<Filter>) -> String {
    filter.into().bind(&schema()).unwrap_err().to_string()
}

/// Checks what each filter is once bound, and that the text of that means the same.
fn check_bound(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(bind(*text).to_string(), *expected, "{text}");
        assert_eq!(bind(*expected), bind(*text), "{text}");
    }
}
