//! Functions on the types that Iceberg has and DataFusion lacks, and those that our rules put into plans.

mod variant;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryArray, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{DataType, Field as ArrowField, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use sastrugi_arrow::internal::{mask_throughout, values_to_array, wkb_to_text};
use sastrugi_import::internal::parse_geometry;
use sastrugi_spec::{Error, Field, Type, Value};

pub(crate) use self::variant::is_variant;
use crate::error::{Result, invalid};
use crate::provider::arrow_field;
use crate::sql::parse_type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    VariantGet,
    TryVariantGet,
    ParseJson,
    ToJson,
    ToVariant,
    AsText,
    GeomFromText,
    ToUuid,
    UuidToText,
    CheckedAdd,
    CheckedSubtract,
    CheckedMultiply,
    /// Its argument, which it hides from the optimiser. The fields of a null struct come out null.
    AsIs,
}

/// Our functions, which a [`Session`](crate::Session) has already.
pub fn functions() -> Vec<Arc<ScalarUDF>> {
    use Function::*;
    let all = [VariantGet, TryVariantGet, ParseJson, ToJson, ToVariant, AsText, GeomFromText, ToUuid, UuidToText];
    all.into_iter()
        .chain([CheckedAdd, CheckedSubtract, CheckedMultiply, AsIs])
        .map(|function| Arc::new(function.udf()))
        .collect()
}

impl Function {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::VariantGet => "variant_get",
            Self::TryVariantGet => "try_variant_get",
            Self::ParseJson => "parse_json",
            Self::ToJson => "to_json",
            Self::ToVariant => "to_variant",
            Self::AsText => "st_astext",
            Self::GeomFromText => "st_geomfromtext",
            Self::ToUuid => "to_uuid",
            Self::UuidToText => "uuid_to_text",
            Self::CheckedAdd => "checked_add",
            Self::CheckedSubtract => "checked_subtract",
            Self::CheckedMultiply => "checked_multiply",
            Self::AsIs => "as_is",
        }
    }

    pub(crate) fn call(self, arguments: impl Into<Vec<Expr>>) -> Expr {
        self.udf().call(arguments.into())
    }

    fn udf(self) -> ScalarUDF {
        ScalarUDF::new_from_impl(Udf { function: self, signature: Signature::variadic_any(Volatility::Immutable) })
    }

    /// Checks the arguments. `wanted` is the third, if it is a string literal.
    fn result_type(self, arguments: &[&DataType], wanted: Option<&str>) -> Result<Type> {
        let is_text = |it: &DataType| it.is_string() || it.is_null();
        let holds_variants = |it: &DataType| is_variant(it) || it.is_null();
        let is_bytes = |it: &DataType| it.is_binary() || it.is_null();
        let usage = match (self, arguments) {
            (Self::VariantGet | Self::TryVariantGet, arguments) => match (arguments, wanted) {
                ([value, path], _) if holds_variants(value) && is_text(path) => return Ok(Type::Variant),
                ([value, path, _], Some(ty)) if holds_variants(value) && is_text(path) => return parse_type(ty),
                _ => "a variant, a path such as '$.a[0]', and perhaps a type such as 'int'",
            },
            (Self::ParseJson, [text]) if is_text(text) => return Ok(Type::Variant),
            (Self::ToVariant, [_]) => return Ok(Type::Variant),
            (Self::ToJson, [_]) => return Ok(Type::String),
            (Self::AsText | Self::UuidToText, [bytes]) if is_bytes(bytes) => return Ok(Type::String),
            (Self::GeomFromText, [text]) if is_text(text) => return Ok(Type::Geometry { crs: None }),
            (Self::ToUuid, [it]) if is_text(it) || **it == DataType::FixedSizeBinary(16) => return Ok(Type::Uuid),
            (Self::ParseJson | Self::GeomFromText | Self::ToUuid, _) => "one string",
            (Self::CheckedAdd | Self::CheckedSubtract | Self::CheckedMultiply, _) => "two integers of one type",
            (Self::AsText, _) => "one geometry",
            (Self::UuidToText, _) => "one UUID",
            (Self::ToVariant | Self::ToJson | Self::AsIs, _) => "one value",
        };
        invalid(format_args!("{} takes {usage}", self.name()))
    }

    fn evaluate(self, arguments: &[ArrayRef], result: &DataType) -> Result<ArrayRef> {
        let [first, rest @ ..] = arguments else { return invalid("a function lacks its argument") };
        let second = rest.first().unwrap_or(first);
        let texts = |array: &ArrayRef| Result::<StringArray>::Ok(cast(array, &DataType::Utf8)?.as_string().clone());
        let bytes = || Result::<BinaryArray>::Ok(cast(first, &DataType::Binary)?.as_binary().clone());
        let malformed = |what: &str| Error::invalid(format_args!("{} was given malformed {what}", self.name()));
        let array: ArrayRef = match self {
            Self::VariantGet | Self::TryVariantGet => {
                variant::get(first, &texts(second)?, result, self == Self::TryVariantGet)?
            }
            Self::ParseJson => variant::from_json(texts(first)?)?,
            Self::ToVariant => variant::from_any(first)?,
            Self::ToJson => Arc::new(variant::to_json(&variant::from_any(first)?)?),
            Self::AsText => {
                let text = |shape| wkb_to_text(shape).ok_or_else(|| malformed("well-known binary"));
                Arc::new(bytes()?.iter().map(|it| it.map(text).transpose()).collect::<Result<StringArray, _>>()?)
            }
            Self::GeomFromText => {
                let shape = |text: &str| parse_geometry(text.trim()).ok_or_else(|| malformed("well-known text"));
                Arc::new(texts(first)?.iter().map(|it| it.map(shape).transpose()).collect::<Result<BinaryArray, _>>()?)
            }
            Self::CheckedAdd => numeric::add(first, second)?,
            Self::CheckedSubtract => numeric::sub(first, second)?,
            Self::CheckedMultiply => numeric::mul(first, second)?,
            Self::AsIs if first.as_struct_opt().is_some() => mask_throughout(first.clone(), first.nulls())?,
            Self::AsIs => first.clone(),
            Self::ToUuid if first.data_type() == result => first.clone(),
            Self::ToUuid => uuids(&texts(first)?)?,
            Self::UuidToText => {
                let text = |bytes| Value::from_bytes(bytes, &Type::Uuid).map(|uuid| uuid.to_string());
                Arc::new(bytes()?.iter().map(|it| it.map(text).transpose()).collect::<Result<StringArray, _>>()?)
            }
        };
        Ok(cast(&array, result)?)
    }
}

fn uuids(texts: &StringArray) -> Result<ArrayRef> {
    let parse = |text: Option<&str>| text.map(|text| Value::parse(text, &Type::Uuid)).transpose();
    let values = texts.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
    Ok(values_to_array(&values.iter().map(Option::as_ref).collect::<Vec<_>>(), &DataType::FixedSizeBinary(16))?)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Udf {
    function: Function,
    signature: Signature,
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn is_strict(&self) -> bool {
        self.function == Function::AsIs
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        datafusion::common::internal_err!("{} has only a return field", self.name())
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs<'_>) -> datafusion::error::Result<FieldRef> {
        if let (Function::CheckedAdd | Function::CheckedSubtract | Function::CheckedMultiply, [left, right]) =
            (self.function, arguments.arg_fields)
            && left.data_type() == right.data_type()
        {
            let nullable = left.is_nullable() || right.is_nullable();
            return Ok(Arc::new(ArrowField::new(self.name(), left.data_type().clone(), nullable)));
        }
        if let (Function::AsIs, [only]) = (self.function, arguments.arg_fields) {
            return Ok(Arc::new(only.as_ref().clone().with_name(self.name())));
        }
        let types: Vec<_> = arguments.arg_fields.iter().map(|field| field.data_type()).collect();
        let wanted = arguments.scalar_arguments.get(2).and_then(|literal| (*literal)?.try_as_str()?);
        Ok(Arc::new(arrow_field(&Field::optional(0, self.name(), self.function.result_type(&types, wanted)?))))
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let arrays = ColumnarValue::values_to_arrays(&arguments.args)?;
        let result = self.function.evaluate(&arrays, arguments.return_field.data_type())?;
        match arguments.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
            true => ScalarValue::try_from_array(&result, 0).map(ColumnarValue::Scalar),
            false => Ok(ColumnarValue::Array(result)),
        }
    }
}
