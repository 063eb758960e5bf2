use sastrugi_snowflake::dialect::{Identifier, Loss, ObjectName, SqlType, filter, literal, string_literal};
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::expr::col;
use sastrugi_spec::{ErrorKind, Schema, Type, Value};
use sastrugi_testkit::assert_error;

/// Every string of up to four of the characters that mean something in SQL.
fn awkward_texts() -> Vec<String> {
    let mut texts = vec![String::new()];
    for start in 0..585 {
        let longer = ['"', '\'', '\\', '$', ';', '\n', '.', 'n'].map(|next| format!("{}{next}", texts[start]));
        texts.extend(longer);
    }
    texts.split_off(1)
}

/// Reads one literal by Snowflake's documented rules, and requires that nothing follows it.
fn read_literal(sql: &str) -> String {
    let (mut text, mut rest) = (String::new(), sql.strip_prefix('\'').unwrap().chars().peekable());
    loop {
        match rest.next().unwrap() {
            '\'' if rest.next_if_eq(&'\'').is_none() => break,
            '\\' => text.push(match rest.next().unwrap() {
                'n' => '\n',
                'x' => u8::from_str_radix(&rest.by_ref().take(2).collect::<String>(), 16).unwrap().into(),
                other => other,
            }),
            other => text.push(other),
        }
    }
    assert_eq!(rest.next(), None, "{sql}");
    text
}

pub(crate) fn schema(columns: &str) -> Schema {
    let fields = Type::parse_nested(&format!("struct<{columns}>")).unwrap().children().to_vec();
    Schema::new(fields).unwrap().with_fresh_ids()
}

#[test]
fn any_text_comes_back_from_its_literal_and_its_quoted_name() {
    for text in awkward_texts() {
        assert_eq!(read_literal(&string_literal(&text)), text);
        let part = Identifier::exact(&text).unwrap();
        let name = ObjectName::new([part.clone(), part.clone(), part]).unwrap();
        assert_eq!(read_literal(&name.to_literal()).parse::<ObjectName>().unwrap(), name);
    }
    assert_eq!(read_literal(&string_literal("a\u{0}17")), "a\u{0}17");
}

#[test]
fn only_unquoted_parts_fold() {
    let name: ObjectName = r#" db . "my.schema" .t$1"#.parse().unwrap();
    let parts = [name.database().unwrap(), name.schema().unwrap(), name.name()];
    assert_eq!(parts.map(Identifier::as_str), ["DB", "my.schema", "T$1"]);
    assert_eq!(parts.map(Identifier::is_plain), [true, false, true]);
    assert_eq!("s.t".parse::<ObjectName>().unwrap().database(), None);
}

#[test]
fn what_snowflake_would_not_take_for_a_name_is_refused() {
    let long = "x".repeat(256);
    for text in ["", "a..b", "a.", "1a", "a b", "a;b", "é", "\"a", "\"a\"b", "\"\"", "a.b.c.d", "\"\0\"", &long] {
        assert_error(text.parse::<ObjectName>(), ErrorKind::InvalidInput, "name");
    }
    assert_error(Identifier::parse("a.b"), ErrorKind::InvalidInput, "double quotes");
    assert_eq!(Identifier::exact("é".repeat(255)).unwrap().as_str().len(), 510);
}

#[test]
fn literals_keep_every_digit_and_name_their_type() {
    let cases = [
        (Value::Long(i64::MIN), "(-9223372036854775808)"),
        (Value::Decimal { unscaled: 5, scale: 3 }, "0.005"),
        (Value::Float(0.1), "'0.10000000149011612'::DOUBLE"),
        (Value::Double(f64::NEG_INFINITY), "'-inf'::DOUBLE"),
        (Value::Time(1), "'00:00:00.000001'::TIME"),
        (Value::Timestamp(-1), "'1969-12-31T23:59:59.999999'::TIMESTAMP_NTZ"),
        (Value::TimestamptzNs(1), "'1970-01-01T00:00:00.000000001+00:00'::TIMESTAMP_LTZ"),
        (Value::Binary(vec![0, 255]), "TO_BINARY('00ff', 'HEX')"),
    ];
    for (value, sql) in cases {
        assert_eq!(literal(&value).unwrap(), sql);
    }
    assert_error(literal(&Value::Date(i32::MAX)), ErrorKind::InvalidInput, "9999");
}

#[test]
fn a_filter_keeps_its_meaning_and_its_text_stays_text() {
    let schema = schema(r#"n: int, x: double, s: string, "a b": struct<"it's": long>"#);
    let cases = [
        ("NOT (n < 1 OR n IN (7, 5))", r#"("n" >= 1 AND "n" NOT IN (5, 7))"#),
        ("n > 1.5 OR n IS NULL", r#"("n" > 1 OR "n" IS NULL)"#),
        ("n NOT IN (1, NULL)", "FALSE"),
        ("NOT isnan(x)", r#""x" <> 'NaN'::DOUBLE"#),
        (r#""a b"."it's" = -1"#, r#""a b"['it''s'] = (-1)"#),
    ];
    for (text, sql) in cases {
        assert_eq!(filter(text, &schema).unwrap(), sql);
    }
    assert_eq!(filter(!col("s").starts_with("%\\' OR 1"), &schema).unwrap(), r#"NOT STARTSWITH("s", '%\\'' OR 1')"#);
}

#[test]
fn types_are_read_under_any_name_and_written_under_one() {
    let cases = [
        ("bigint", "NUMBER(38,0)"),
        ("decimal( 9 , 2 )", "NUMBER(9,2)"),
        ("double precision", "FLOAT"),
        ("char", "VARCHAR(1)"),
        ("VARCHAR(10) COLLATE 'en-ci'", "VARCHAR(10)"),
        ("datetime", "TIMESTAMP_NTZ(9)"),
        ("VECTOR(FLOAT, 3)", "VECTOR(FLOAT, 3)"),
        (
            r#"OBJECT(a INT NOT NULL, "b""," MAP(TEXT, ARRAY(TIME(3))))"#,
            r#"OBJECT("a" NUMBER(38,0), "b""," MAP(VARCHAR, ARRAY(TIME(3))))"#,
        ),
    ];
    for (text, written) in cases {
        let ty: SqlType = text.parse().unwrap();
        assert_eq!((ty.to_string().as_str(), &written.parse::<SqlType>().unwrap()), (written, &ty));
    }
    let deep = "ARRAY(".repeat(100_000);
    for text in ["", "NUMBER(39)", "TIME(10)", "ARRAY(INT", "OBJECT(a)", "OBJECT(", "INT; DROP", "FILE", &deep] {
        assert_error(text.parse::<SqlType>(), ErrorKind::InvalidInput, "not a Snowflake type");
    }
}

#[test]
fn mapping_to_iceberg_names_what_is_lost() {
    let cases: [(_, _, _, &[Loss]); 8] = [
        ("NUMBER(10,0)", V2, "decimal(10, 0)", &[]),
        ("TIMESTAMP_LTZ(3)", V3, "timestamptz", &[]),
        ("TIMESTAMP_NTZ(9)", V2, "timestamp", &[Loss::Nanoseconds]),
        ("TIMESTAMP_TZ(9)", V3, "timestamptz_ns", &[Loss::Years, Loss::TimeZone]),
        ("TIME(9)", V3, "time", &[Loss::Nanoseconds]),
        ("OBJECT", V3, "variant", &[]),
        ("VARIANT", V2, "string", &[Loss::AsText]),
        ("DECFLOAT", V3, "string", &[Loss::AsText]),
    ];
    for (text, version, ty, losses) in cases {
        let mapped = text.parse::<SqlType>().unwrap().to_iceberg(version, &mut 0).unwrap();
        assert_eq!((mapped.ty(), mapped.losses()), (&ty.parse().unwrap(), losses), "{text}");
    }
    let (nested, mut last_id) = ("MAP(TEXT, OBJECT(a TIME, b ARRAY(TIME)))".parse::<SqlType>().unwrap(), 10);
    assert_eq!((nested.to_iceberg(V2, &mut last_id).unwrap().losses(), last_id), (&[Loss::Nanoseconds][..], 15));
    assert_error(SqlType::Geography.to_iceberg(V2, &mut 0), ErrorKind::InvalidInput, "version 3");
    assert_error(SqlType::from_iceberg(&Type::Unknown), ErrorKind::Unsupported, "unknown");
}

#[test]
#[cfg(feature = "arrow")]
fn mapping_from_arrow_widens_what_snowflake_lacks() {
    use arrow_schema::{DataType, Field, TimeUnit};

    let nanos = DataType::Time64(TimeUnit::Nanosecond);
    let cases: [(_, _, &[Loss]); 5] = [
        (DataType::UInt64, "NUMBER(20,0)", &[]),
        (DataType::Float32, "FLOAT", &[]),
        (nanos.clone(), "TIME(9)", &[]),
        (DataType::new_list(nanos, true), "ARRAY(TIME(6))", &[Loss::Nanoseconds]),
        (DataType::Timestamp(TimeUnit::Second, Some("Asia/Tokyo".into())), "TIMESTAMP_LTZ(6)", &[Loss::TimeZone]),
    ];
    for (ty, text, losses) in cases {
        let mapped = SqlType::from_arrow(&Field::new("c", ty, true)).unwrap();
        assert_eq!((mapped.ty().to_string().as_str(), mapped.losses()), (text, losses));
    }
    let wide = SqlType::from_arrow(&Field::new("wide", DataType::Decimal256(40, 0), true));
    assert_error(wide, ErrorKind::InvalidInput, "column wide");
    assert_eq!(SqlType::Uuid.to_arrow("id").unwrap().ty().data_type(), &DataType::FixedSizeBinary(16));
}
