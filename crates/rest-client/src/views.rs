//! Views.

use sastrugi_catalog::{CommitViewRequest, CreateViewRequest, LoadedView, RegisterRequest, TableName};
use sastrugi_spec::view::ViewMetadata;
use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::compute;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::operation::Operation;
use crate::routes::Target;
use crate::session::{Request, Session};
use crate::tables::applied_but_unreadable;
use crate::transport::Reply;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ViewReply {
    metadata_location: String,
    metadata: Box<RawValue>,
}

impl Session {
    pub(crate) async fn load_view(&self, name: &TableName) -> Result<LoadedView> {
        read(&self.request(Operation::LOAD_VIEW, Target::Object(name))?.send().await?).await
    }

    pub(crate) async fn create_view(&self, request: &CreateViewRequest) -> Result<LoadedView> {
        let mut body = json!({
            "name": request.name().name(),
            "schema": request.schema(),
            "view-version": request.version().clone().with_schema_id(request.schema().id()),
            "properties": request.properties(),
        });
        if let Some(location) = request.location() {
            body["location"] = json!(location);
        }
        self.change_view(request.name(), self.claim(Operation::CREATE_VIEW, request.name())?.json(&body)?).await
    }

    pub(crate) async fn register_view(&self, request: &RegisterRequest) -> Result<LoadedView> {
        if request.overwrites() {
            return Err(Error::unsupported("registering a view in place of another"));
        }
        let body = json!({ "name": request.name().name(), "metadata-location": request.metadata_location() });
        self.change_view(request.name(), self.claim(Operation::REGISTER_VIEW, request.name())?.json(&body)?).await
    }

    pub(crate) async fn commit_view(&self, request: &CommitViewRequest) -> Result<LoadedView> {
        let name = request.name();
        let body = json!({ "identifier": name, "requirements": request.requirements(), "updates": request.updates() });
        self.change_view(name, self.request(Operation::COMMIT_VIEW, Target::Object(name))?.json(&body)?).await
    }

    async fn change_view(&self, name: &TableName, change: Request<'_>) -> Result<LoadedView> {
        match read(&change.send().await?).await {
            Ok(view) => Ok(view),
            Err(_) => self.load_view(name).await.map_err(applied_but_unreadable),
        }
    }
}

async fn read(reply: &Reply) -> Result<LoadedView> {
    let ViewReply { metadata_location, metadata } = reply.json().await?;
    let metadata = compute(move || ViewMetadata::from_bytes(metadata.get().as_bytes())).await;
    Ok(LoadedView::new(metadata.map_err(|error| reply.locate(error))?, metadata_location))
}
