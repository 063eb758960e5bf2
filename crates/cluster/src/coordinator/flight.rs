//! Arrow Flight SQL, as far as statements go.

use arrow_flight::encode::{DictionaryHandling, FlightDataEncoderBuilder};
use arrow_flight::error::FlightError;
use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::server::{FlightSqlService, PeekableFlightDataStream};
use arrow_flight::sql::{
    CommandStatementQuery, CommandStatementUpdate, ProstMessageExt, SqlInfo, TicketStatementQuery,
};
use arrow_flight::{FlightDescriptor, FlightEndpoint, FlightInfo, Ticket};
use async_trait::async_trait;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use futures::{StreamExt, TryStreamExt, stream};
use prost_0_14::Message;
use sastrugi_spec::Error;
use tonic::{Request, Response, Status};
use uuid::Uuid;

use super::pieces::pieces;
use super::statement::{Answer, Runner};
use crate::caller::Caller;
use crate::failure::to_status;

pub(super) struct Flight(pub(super) Runner);

impl Flight {
    fn caller<T>(&self, request: &Request<T>) -> Result<Caller, Status> {
        let caller = Caller::read(&request.metadata().clone().into_headers()).map_err(to_status)?;
        self.0.admit(&caller).map_err(to_status)?;
        Ok(Caller { query: Uuid::now_v7(), ..caller })
    }
}

#[async_trait]
impl FlightSqlService for Flight {
    type FlightService = Self;

    /// The ticket is the statement, so nothing is kept and nothing runs yet. The schema comes with the rows.
    async fn get_flight_info_statement(
        &self,
        command: CommandStatementQuery,
        request: Request<FlightDescriptor>,
    ) -> Result<Response<FlightInfo>, Status> {
        self.caller(&request)?;
        let ticket = TicketStatementQuery { statement_handle: command.query.into() }.as_any().encode_to_vec();
        let endpoint = FlightEndpoint::new().with_ticket(Ticket::new(ticket));
        Ok(Response::new(FlightInfo::new().with_endpoint(endpoint).with_ordered(true)))
    }

    async fn do_get_statement(
        &self,
        ticket: TicketStatementQuery,
        request: Request<Ticket>,
    ) -> Result<Response<<Self as FlightService>::DoGetStream>, Status> {
        let caller = self.caller(&request)?;
        let text = str::from_utf8(&ticket.statement_handle);
        let text = text.map_err(|_| to_status(Error::invalid("the ticket is not from this coordinator")))?;
        let Answer { schema, batches } = self.0.run(caller, text).await.map_err(to_status)?;
        let batches = batches.map_err(|error| FlightError::from(to_status(error)));
        let messages = FlightDataEncoderBuilder::new()
            .with_schema(schema)
            .with_dictionary_handling(DictionaryHandling::Resend)
            .with_max_flight_data_size(usize::MAX)
            .build(batches.map_ok(|batch| stream::iter(pieces(&batch))).try_flatten());
        Ok(Response::new(messages.map_err(Status::from).boxed()))
    }

    async fn do_put_statement_update(
        &self,
        command: CommandStatementUpdate,
        request: Request<PeekableFlightDataStream>,
    ) -> Result<i64, Status> {
        let caller = self.caller(&request)?;
        let mut batches = self.0.run(caller, &command.query).await.map_err(to_status)?.batches;
        // The protocol's word for a count that is not known.
        let mut count = -1;
        while let Some(batch) = batches.try_next().await.map_err(to_status)? {
            let value = batch.column_by_name("count").and_then(|column| ScalarValue::try_from_array(column, 0).ok());
            if let Some(ScalarValue::Int64(Some(rows))) = value.and_then(|value| value.cast_to(&DataType::Int64).ok()) {
                count = rows;
            }
        }
        Ok(count)
    }

    async fn register_sql_info(&self, _: i32, _: &SqlInfo) {}
}
