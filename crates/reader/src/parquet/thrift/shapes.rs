//! The types of the fields in `parquet.thrift` that the `parquet` crate reads.

use Shape::{Any, Bool, Byte, Bytes, Double, Integer, List, Noted, Schema, Struct};

#[derive(Clone, Copy)]
pub(in crate::parquet) enum Shape {
    /// What the crate skips, and what later versions of the format add.
    Any,
    Bool,
    Byte,
    Integer,
    /// An integer that is kept, in this place.
    Noted(usize),
    Double,
    Bytes,
    List(&'static Shape),
    /// The list of a schema's elements.
    Schema,
    /// Or a union. Its fields have the ids 1, 2 and so on.
    Struct(&'static [Shape]),
}

impl Shape {
    /// Whether a value with this code for its type is encoded as this shape is.
    pub(super) fn takes(&self, kind: u8) -> bool {
        matches!(
            (self, kind),
            (Any, _)
                | (Bool, 1 | 2)
                | (Byte, 3)
                | (Integer | Noted(_), 4..=6)
                | (Double, 7)
                | (Bytes, 8)
                | (List(_) | Schema, 9)
                | (Struct(_), 12)
        )
    }
}

const EMPTY: Shape = Struct(&[]);
const INTEGERS: Shape = List(&Integer);
const THREE_INTEGERS: Shape = Struct(&[Integer, Integer, Integer]);
/// A union of one case that holds nothing.
const ONLY_CHOICE: Shape = Struct(&[EMPTY]);

pub(super) const FOOTER: Shape =
    Struct(&[Integer, Schema, Integer, List(&ROW_GROUP), List(&Struct(&[Bytes, Bytes])), Bytes, List(&ONLY_CHOICE)]);

/// Notes the number of children.
pub(super) const SCHEMA_ELEMENT: Shape =
    Struct(&[Integer, Integer, Integer, Bytes, Noted(0), Integer, Integer, Integer, Integer, LOGICAL_TYPE]);

const TIME: Shape = Struct(&[Bool, Struct(&[EMPTY, EMPTY, EMPTY])]);

#[rustfmt::skip]
const LOGICAL_TYPE: Shape = Struct(&[
    EMPTY, EMPTY, EMPTY, EMPTY, Struct(&[Integer, Integer]), EMPTY, TIME, TIME, Any, Struct(&[Byte, Bool]),
    EMPTY, EMPTY, EMPTY, EMPTY, EMPTY, Struct(&[Byte]), Struct(&[Bytes]), Struct(&[Bytes, Integer]),
]);

const ROW_GROUP: Shape =
    Struct(&[List(&COLUMN_CHUNK), Integer, Integer, List(&Struct(&[Integer, Bool, Bool])), Integer, Integer, Integer]);

const COLUMN_CHUNK: Shape = Struct(&[Bytes, Integer, COLUMN_METADATA, Integer, Integer, Integer, Integer]);

#[rustfmt::skip]
const COLUMN_METADATA: Shape = Struct(&[
    Integer, INTEGERS, Any, Integer, Integer, Integer, Integer, Any, Integer, Integer,
    Integer, STATISTICS, List(&THREE_INTEGERS), Integer, Integer, SIZE_STATISTICS, GEOSPATIAL_STATISTICS,
]);

const STATISTICS: Shape = Struct(&[Bytes, Bytes, Integer, Integer, Bytes, Bytes, Bool, Bool]);
const SIZE_STATISTICS: Shape = Struct(&[Integer, INTEGERS, INTEGERS]);
const GEOSPATIAL_STATISTICS: Shape = Struct(&[Struct(&[Double; 8]), INTEGERS]);

pub(in crate::parquet) const OFFSET_INDEX: Shape = Struct(&[List(&THREE_INTEGERS), INTEGERS]);

pub(in crate::parquet) const COLUMN_INDEX: Shape =
    Struct(&[List(&Bool), List(&Bytes), List(&Bytes), Integer, INTEGERS, INTEGERS, INTEGERS]);

pub(in crate::parquet) const BLOOM_FILTER_HEADER: Shape = Struct(&[Integer, ONLY_CHOICE, ONLY_CHOICE, ONLY_CHOICE]);

/// Notes the page's kind, and its sizes before and after compression.
pub(super) const PAGE_HEADER: Shape = Struct(&[
    Noted(0),
    Noted(1),
    Noted(2),
    Integer,
    Struct(&[Integer; 4]),
    EMPTY,
    Struct(&[Integer, Integer, Bool]),
    Struct(&[Integer, Integer, Integer, Integer, Integer, Integer, Bool]),
]);
