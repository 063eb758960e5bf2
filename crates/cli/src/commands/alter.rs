//! `sastrugi alter`.

use clap::{Args, Subcommand};
use sastrugi::import::internal::respell_fields;
use sastrugi::prelude::*;
use sastrugi::spec::{Schema, Type};
use sastrugi::writer::{ColumnPosition, NewField};

use crate::arguments::{ColumnList, column_list, location};
use crate::change::{TableToChange, tell_change};
use crate::failure::Outcome;
use crate::input::InputArguments;
use crate::target::CatalogArguments;

/// Change a table's columns, partitioning, sort order or location, without rewriting any file
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi alter shop.orders add-column note string --after customer
  sastrugi alter shop.orders add-column address 'struct<city: string, lines: list<string>>'
  sastrugi alter shop.orders rename-column address.city town
  sastrugi alter shop.orders partition --remove 'month(placed_at)' --add 'day(placed_at)'
  sastrugi alter shop.orders sort-by 'placed_at desc, id'")]
pub(crate) struct Arguments {
    #[command(flatten)]
    table: TableToChange,
    #[command(subcommand)]
    change: Change,
}

#[derive(Subcommand)]
enum Change {
    /// Add a column, or a field such as address.zip to a struct
    AddColumn {
        column: String,
        /// Such as long, decimal(9,2), or a struct, list or map as in the examples of `alter --help`
        #[arg(value_name = "TYPE", value_parser = Type::parse_nested)]
        ty: Type,
        /// The value of existing rows, and of new ones that lack the column (format 3)
        #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
        default: Option<String>,
        /// Refuse nulls; it needs a default
        #[arg(long)]
        required: bool,
        /// A comment
        #[arg(long, value_name = "TEXT")]
        doc: Option<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Rename a column, or a field within its struct
    RenameColumn { column: String, new_name: String },
    /// Drop columns or nested fields
    DropColumn {
        #[arg(value_name = "COLUMN", required = true)]
        columns: Vec<String>,
    },
    /// Move a column, or a field within its struct
    #[command(mut_group("Place", |group| group.required(true)))]
    MoveColumn {
        column: String,
        #[command(flatten)]
        place: Place,
    },
    /// Widen int to long, float to double, a decimal to more digits, or (format 3) date to timestamp
    WidenColumn {
        column: String,
        #[arg(value_name = "TYPE", value_parser = Type::parse_nested)]
        ty: Type,
    },
    /// Allow nulls in a column
    MakeOptional { column: String },
    /// Set a column's comment; an empty one removes it
    SetDoc { column: String, text: String },
    /// Set what is written where the input lacks a column (format 3)
    SetDefault {
        column: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a column's default for later writes
    DropDefault { column: String },
    /// Set the columns that together identify a row, or none
    IdentifyBy {
        #[arg(value_name = "A,B", value_parser = column_list)]
        columns: Option<ColumnList>,
    },
    /// Add and widen columns, by name, so that the rows of files fit; text gets types as by `append --create`
    Union(InputArguments),
    /// Add, remove or rename partition fields, for the rows that are written from now on
    #[command(arg_required_else_help = true)]
    Partition {
        /// Remove a field, by its name or as it was added; may be repeated
        #[arg(long, value_name = "FIELD")]
        remove: Vec<String>,
        /// Rename a field; may be repeated
        #[arg(long, value_names = ["FIELD", "NAME"])]
        rename: Vec<String>,
        /// Add fields such as 'day(at), bucket(16, id)'; may be repeated
        #[arg(long, value_name = "FIELDS")]
        add: Vec<String>,
    },
    /// Replace all partition fields, for the rows that are written from now on; '' means none
    PartitionBy { fields: String },
    /// Set the order of rows in new files, such as 'day desc, id'; '' means none
    SortBy { fields: String },
    /// Set the folder for new files; existing ones stay where they are
    SetLocation {
        #[arg(value_parser = location)]
        location: String,
    },
}

#[derive(Args)]
#[group(multiple = false)]
struct Place {
    /// Put it first
    #[arg(long)]
    first: bool,
    /// Put it last
    #[arg(long)]
    last: bool,
    /// Put it before this column
    #[arg(long, value_name = "COLUMN")]
    before: Option<String>,
    /// Put it after this column
    #[arg(long, value_name = "COLUMN")]
    after: Option<String>,
}

impl From<Place> for ColumnPosition {
    fn from(place: Place) -> Self {
        match place {
            Place { first: true, .. } => Self::First,
            Place { before: Some(column), .. } => Self::Before(column.into()),
            Place { after: Some(column), .. } => Self::After(column.into()),
            Place { .. } => Self::Last,
        }
    }
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let table = arguments.table.load(catalog).await?;
    let schema = table.update_schema();
    let change = match arguments.change {
        Change::AddColumn { column, ty, default, required, doc, place } => {
            let field = if required { NewField::required(&column, ty) } else { NewField::optional(&column, ty) };
            let field =
                doc.into_iter().fold(default.into_iter().fold(field, NewField::with_default), NewField::with_doc);
            schema.add_field(field).move_column(column, place.into()).into_future()
        }
        Change::RenameColumn { column, new_name } => schema.rename_column(column, new_name).into_future(),
        Change::DropColumn { columns } => columns.iter().fold(schema, |it, name| it.drop_column(name)).into_future(),
        Change::MoveColumn { column, place } => schema.move_column(column, place.into()).into_future(),
        Change::WidenColumn { column, ty } => schema.widen_column(column, ty).into_future(),
        Change::MakeOptional { column } => schema.make_optional(column).into_future(),
        Change::SetDoc { column, text } => schema.set_doc(column, text).into_future(),
        Change::SetDefault { column, value } => schema.set_default(column, value).into_future(),
        Change::DropDefault { column } => schema.drop_default(column).into_future(),
        Change::IdentifyBy { columns } => {
            schema.set_identifier_fields(columns.into_iter().flat_map(|columns| columns.0)).into_future()
        }
        Change::Union(input) => {
            let other = input.import()?.format_version(table.metadata().format_version()).infer_schema().await?;
            let columns = respell_fields(other.fields(), table.metadata().current_schema().fields());
            schema.union_by_name(Schema::new(columns)?).into_future()
        }
        Change::Partition { remove, rename, add } => {
            let spec = remove.iter().fold(table.update_spec(), |spec, field| spec.remove_field(field));
            let spec = rename.as_chunks().0.iter().fold(spec, |spec, [field, name]| spec.rename_field(field, name));
            add.iter().fold(spec, |spec, fields| spec.add_field(fields)).into_future()
        }
        Change::PartitionBy { fields } => table.update_spec().clear().add_field(fields).into_future(),
        Change::SortBy { fields } => table.set_sort_order(fields).into_future(),
        Change::SetLocation { location } => table.set_location(location).into_future(),
    };
    tell_change(&change.await?, format_args!("altered {table}"));
    Ok(())
}
