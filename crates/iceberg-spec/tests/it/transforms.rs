//! What each transform makes of a value.

use sastrugi_spec::{ErrorKind, Transform, Type, Value};

fn value(ty: &str, text: &str) -> Value {
    Value::parse(text, &ty.parse().unwrap()).unwrap()
}

fn apply(transform: &str, value: impl Into<Value>) -> Value {
    transform.parse::<Transform>().unwrap().apply(&value.into()).unwrap().unwrap()
}

#[test]
fn hashes_are_those_of_the_spec() {
    let vectors: [(&str, &str, i32); 17] = [
        ("int", "34", 2_017_239_379),
        ("long", "34", 2_017_239_379),
        ("decimal(9,2)", "14.20", -500_754_589),
        ("date", "2017-11-16", -653_330_422),
        ("time", "22:31:08", -662_762_989),
        ("timestamp", "2017-11-16T22:31:08", -2_047_944_441),
        ("timestamp", "2017-11-16T22:31:08.000001", -1_207_196_810),
        ("timestamptz", "2017-11-16T14:31:08-08:00", -2_047_944_441),
        ("timestamptz", "2017-11-16T14:31:08.000001-08:00", -1_207_196_810),
        ("timestamp_ns", "2017-11-16T22:31:08", -2_047_944_441),
        ("timestamp_ns", "2017-11-16T22:31:08.000001001", -1_207_196_810),
        ("timestamptz_ns", "2017-11-16T14:31:08-08:00", -2_047_944_441),
        ("timestamptz_ns", "2017-11-16T14:31:08.000001001-08:00", -1_207_196_810),
        ("string", "iceberg", 1_210_000_089),
        ("uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1_488_055_340),
        ("fixed[4]", "00010203", -188_683_207),
        ("binary", "00010203", -188_683_207),
    ];
    for (ty, text, hash) in vectors {
        for count in [7, i32::MAX] {
            assert_eq!(
                apply(&format!("bucket[{count}]"), value(ty, text)),
                Value::Int((hash & i32::MAX) % count),
                "{ty}"
            );
        }
    }
}

#[test]
fn values_hash_as_their_widest_or_shortest_form() {
    let hash = |value: Value| apply("bucket[2147483647]", value);
    assert_eq!(hash(Value::Int(-1)), hash(Value::Long(-1)));
    assert_eq!(hash(Value::TimestampNs(-1)), hash(Value::Timestamp(-1)));
    assert_eq!(hash("🧊\u{ffff}".into()), hash("🧊\u{ffff}".as_bytes().into()));
    assert_eq!(hash(value("decimal(38,2)", "1.28")), hash(vec![0, 0x80].into()));
    assert_eq!(hash(value("decimal(38,2)", "-1.28")), hash(vec![0x80].into()));
}

#[test]
fn time_transforms_round_down_before_1970_in_every_unit() {
    for last in [Value::Timestamp(-1), Value::Timestamptz(-1), Value::TimestampNs(-1), Value::TimestamptzNs(-1)] {
        let results = ["year", "month", "day", "hour"].map(|transform| apply(transform, last.clone()));
        assert_eq!(results, [Value::Int(-1), Value::Int(-1), Value::Date(-1), Value::Int(-1)]);
    }
    for (date, years, months) in [("1969-01-01", -1, -12), ("1968-12-31", -2, -13), ("2000-02-29", 30, 361)] {
        assert_eq!(
            [apply("year", value("date", date)), apply("month", value("date", date))],
            [years.into(), months.into()]
        );
    }
    assert_eq!(apply("year", Value::Date(i32::MAX)), Value::Int(5_881_580 - 1970));
    assert_eq!(apply("year", Value::Date(i32::MIN)), Value::Int(-5_877_641 - 1970));
}

#[test]
fn an_instant_is_cut_in_utc() {
    let new_year_in_tokyo = value("timestamptz", "2024-01-01T00:30:00+09:00");
    let described = [Transform::Year, Transform::Month, Transform::Day, Transform::Hour]
        .map(|transform| transform.describe(transform.apply(&new_year_in_tokyo).unwrap().as_ref()));
    assert_eq!(described, ["2023", "2023-12", "2023-12-31", "2023-12-31-15"]);
}

#[test]
fn a_day_is_described_alike_as_an_int_and_as_a_date() {
    assert_eq!(Transform::Day.describe(Some(&Value::Int(-1))), "1969-12-31");
    assert_eq!(Transform::Hour.describe(Some(&Value::Int(-1))), "1969-12-31-23");
    assert_eq!(Transform::Day.describe(None), "null");
}

#[test]
fn numbers_truncate_downward_and_the_lowest_wrap_without_a_panic() {
    assert_eq!([1, 0, -1, -10, -11].map(|int| apply("truncate[10]", int)), [0, 0, -10, -10, -20].map(Value::Int));
    assert_eq!(apply("truncate[10]", -1i64), Value::Long(-10));
    assert_eq!(apply("truncate[50]", value("decimal(9,2)", "10.65")), value("decimal(9,2)", "10.50"));
    assert_eq!(apply("truncate[50]", value("decimal(9,2)", "-0.01")), value("decimal(9,2)", "-0.50"));
    assert_eq!(apply("truncate[10]", i32::MIN), Value::Int(i32::MAX - 1));
    assert_eq!(apply("truncate[10]", i64::MIN), Value::Long(i64::MAX - 1));
}

#[test]
fn strings_truncate_by_code_point_and_bytes_by_byte() {
    assert_eq!(
        ["iceberg", "é🧊\u{ffff}x", "a"].map(|text| apply("truncate[3]", text)),
        ["ice", "é🧊\u{ffff}", "a"].map(Value::from)
    );
    assert_eq!(apply("truncate[3]", "🧊".as_bytes()), Value::from(&"🧊".as_bytes()[..3]));
}

#[test]
fn a_count_or_width_of_zero_is_refused() {
    for text in ["bucket[0]", "truncate[0]", "bucket[2147483648]"] {
        assert_eq!(text.parse::<Transform>().unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn an_unknown_transform_keeps_its_name_and_cannot_be_applied() {
    let unknown: Transform = "ZOrder[3]".parse().unwrap();
    assert_eq!((unknown.to_string().as_str(), unknown.result_type(&Type::Int)), ("ZOrder[3]", Type::Unknown));
    assert_eq!(unknown.apply(&1.into()).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn transforms_take_the_types_that_the_spec_lists() {
    let times = "timestamp timestamptz timestamp_ns timestamptz_ns";
    let hashed = format!("int long decimal(9,2) date time {times} string uuid fixed[2] binary");
    let all = format!("boolean float double unknown {hashed} geometry geography variant");
    let expected = [
        ("identity", format!("boolean float double unknown {hashed}")),
        ("bucket[2]", hashed.clone()),
        ("truncate[2]", "int long decimal(9,2) string binary".into()),
        ("year", format!("date {times}")),
        ("month", format!("date {times}")),
        ("day", format!("date {times}")),
        ("hour", times.into()),
        ("void", all.clone()),
    ];
    for (name, types) in expected {
        let transform: Transform = name.parse().unwrap();
        let accepted: Vec<&str> = all.split(' ').filter(|ty| transform.accepts(&ty.parse().unwrap())).collect();
        assert_eq!((transform.to_string().as_str(), accepted.join(" ")), (name, types));
    }
    assert!(Transform::Hour.apply(&Value::Date(1)).is_err());
}
