//! Snowflake's SQL client and loader, for Python to drive. Rows go in and out as Arrow IPC streams.
//!
//! ```text
//! snowflake_client sql STATEMENTS                 [[SQL, TEXT…], …] in one session; prints the last result
//! snowflake_client put STAGE NAME FILE
//! snowflake_client append|replace-all TABLE FILE  prints the report
//! snowflake_client replace TABLE FILE PARTITIONS  [[COLUMN, VALUE] or [COLUMN, START, END], …]
//! snowflake_client read TABLE PARTITIONS
//! ```
//!
//! Settings come from `SNOWFLAKE_URL`, `_ACCOUNT`, `_USER`, `_PASSWORD` and `_DATABASE`.

use std::error::Error;
use std::fs::{self, File};
use std::io::{Write, stdout};

use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use futures::{TryStreamExt, stream};
use sastrugi_interop::snowflake_settings;
use sastrugi_snowflake::loader::{Input, Load, Loader, Partition};
use sastrugi_snowflake::sql::{Client, Rows, StagePath, Statement};
use serde_json::json;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[tokio::main]
async fn main() -> Outcome {
    let config = snowflake_settings().build()?;
    let loader = Loader::new(&config)?;
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let outcome = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["sql", statements] => run(Client::connect(&config).await?, statements).await,
        ["put", stage, name, file] => {
            let folder = StagePath::new(stage.parse()?);
            Ok(Client::connect(&config).await?.put(&folder, name, fs::read(file)?).await?)
        }
        ["append", table, file] => report(loader.append(table, input(file)?)).await,
        ["replace-all", table, file] => report(loader.replace_all(table, input(file)?)).await,
        ["replace", table, file, window] => report(loader.replace(table, partitions(window)?, input(file)?)).await,
        ["read", table, window] => print(loader.read(table).partitions(partitions(window)?).await?).await,
        _ => Err("unknown arguments".into()),
    };
    loader.close().await;
    outcome
}

async fn run(client: Client, statements: &str) -> Outcome {
    let mut last = None;
    for parts in serde_json::from_str::<Vec<Vec<String>>>(statements)? {
        let (text, values) = parts.split_first().ok_or("an empty statement")?;
        last = Some(client.query(values.iter().fold(Statement::new(text), Statement::bind)).await?);
    }
    print(last.ok_or("no statement")?).await?;
    client.close().await;
    Ok(())
}

async fn print(mut rows: Rows) -> Outcome {
    let mut writer = StreamWriter::try_new(stdout(), &rows.schema())?;
    while let Some(batch) = rows.try_next().await? {
        writer.write(&batch)?;
    }
    Ok(writer.finish()?)
}

async fn report(load: Load) -> Outcome {
    let report = load.target_file_size(200_000).await?;
    let warnings = Vec::from_iter(report.warnings().iter().map(ToString::to_string));
    let (loaded, deleted, files) = (report.rows_loaded(), report.rows_deleted(), report.files_loaded());
    Ok(writeln!(stdout(), "{}", json!({ "loaded": loaded, "deleted": deleted, "files": files, "warnings": warnings }))?)
}

fn input(file: &str) -> Outcome<Input> {
    Ok(Input::stream(stream::iter(StreamReader::try_new(File::open(file)?, None)?)))
}

fn partitions(window: &str) -> Outcome<Vec<Partition>> {
    let each = serde_json::from_str::<Vec<Vec<String>>>(window)?.into_iter().map(|parts| match &parts[..] {
        [column, value] => Ok(Partition::equal(column, value)),
        [column, start, end] => Ok(Partition::range(column, start, end)),
        _ => Err("a partition has two or three parts".into()),
    });
    each.collect()
}
