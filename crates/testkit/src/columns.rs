//! Random columns in the shapes that decide how Parquet encodes them: runs, few values, many values, and nulls.

use rand::Rng;
use sastrugi_spec::{Type, Value};

/// A type for each way in which the fast paths store values, and some that they leave to the `parquet` crate.
pub const TYPES: [&str; 13] = [
    "int",
    "long",
    "float",
    "double",
    "decimal(9, 2)",
    "decimal(18, 0)",
    "decimal(25, 3)",
    "decimal(38, 0)",
    "date",
    "timestamptz",
    "string",
    "binary",
    "boolean",
];

/// Values of one of the [`TYPES`]. The shape changes a few times on the way.
pub fn random_column(random: &mut impl Rng, ty: &Type, rows: usize) -> Vec<Option<Value>> {
    let mut column = Vec::with_capacity(rows);
    while column.len() < rows {
        let distinct = [1, 2, 7, 300, 5000, u64::MAX][random.random_range(0..6)];
        let nulls = [0.0, 0.0, 0.02, 0.5, 1.0][random.random_range(0..5)];
        let longest_run = [1, 1, 30][random.random_range(0..3)];
        let end = rows.min(column.len() + random.random_range(1..=2 * rows));
        while column.len() < end {
            let value = (!random.random_bool(nulls)).then(|| numbered_value(ty, random.random_range(0..distinct)));
            column.resize(end.min(column.len() + random.random_range(1..=longest_run)), value);
        }
    }
    column
}

fn numbered_value(ty: &Type, number: u64) -> Value {
    let noise = number.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23) as i64;
    let float = [0.0, -0.0, f64::NAN, f64::NEG_INFINITY].get(number as usize).copied().unwrap_or(noise as f64 / 7.0);
    // Lengths lie on both sides of every fixed width that a fast path copies or compares by.
    let length = [0, 1, 4, 7, 8, 12, 13, 24, 25, 31, 32, 48, 49, 64, 65, 128, 200][number as usize % 17];
    let text = || format!("{}{noise:x}", ["", "é雪", "the same first twenty-four "][number as usize % 3]).repeat(200);
    match *ty {
        Type::Int => Value::Int(noise as i32),
        Type::Long => Value::Long(noise),
        Type::Float => Value::Float(float as f32),
        Type::Double => Value::Double(float),
        Type::Decimal { precision, scale } => Value::Decimal {
            unscaled: i128::from(noise) * i128::from(noise).abs() % 10_i128.pow(precision.into()),
            scale,
        },
        Type::Date => Value::Date(noise as i32 >> 12),
        Type::Timestamptz => Value::Timestamptz(noise >> 8),
        Type::String => Value::String(text().chars().take(length).collect()),
        Type::Binary => Value::Binary(text().bytes().map(|byte| !byte).take(length).collect()),
        _ => Value::Boolean(noise < 0),
    }
}
