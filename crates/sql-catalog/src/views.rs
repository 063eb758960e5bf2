//! Creating, loading and committing to views.

use sastrugi_catalog::internal::read_metadata_file;
use sastrugi_catalog::{CommitViewRequest, CreateViewRequest, LoadedView, RegisterRequest, TableName};
use sastrugi_spec::view::ViewMetadata;
use sastrugi_spec::{ErrorKind, Result};
use sastrugi_storage::internal::absolute;

use crate::database::Rows;
use crate::entries::{SWAP_ATTEMPTS, Transaction, Warehouse, absent, lost_race, version_after};
use crate::layout::Kind;

impl Warehouse {
    pub(crate) async fn create_view(&self, request: &CreateViewRequest) -> Result<LoadedView> {
        self.ensure_free(Kind::View, request.name()).await?;
        let metadata = request.to_metadata(&self.new_location(request.name(), request.location()).await?)?;
        let location = absolute(&metadata.new_file_location(0))?;
        let mut transaction = Transaction::default();
        self.insert(&mut transaction, Kind::View, request.name(), &location)?;
        self.publish(vec![(location.clone(), metadata.to_bytes()?)], transaction).await?;
        Ok(LoadedView::new(metadata, location))
    }

    pub(crate) async fn register_view(&self, request: &RegisterRequest) -> Result<LoadedView> {
        let view = self.read_view(absolute(request.metadata_location())?).await?;
        self.register(Kind::View, request, view.metadata_location()).await?;
        Ok(view)
    }

    pub(crate) async fn load_view(&self, name: &TableName) -> Result<LoadedView> {
        self.follow(Kind::View, name, |location| self.read_view(location)).await?.ok_or_else(|| absent(Kind::View))
    }

    pub(crate) async fn commit_view(&self, request: &CommitViewRequest) -> Result<LoadedView> {
        for _ in 0..SWAP_ATTEMPTS {
            let base = self.load_view(request.name()).await?;
            request.requirements().iter().try_for_each(|requirement| requirement.check(base.metadata()))?;
            let next = base.metadata().apply(request.updates())?;
            if next == **base.metadata() {
                return Ok(base);
            }
            let location = absolute(&next.new_file_location(version_after(base.metadata_location())))?;
            let mut transaction = Transaction::default();
            let swap = self.layout.swap(request.name(), base.metadata_location(), &location)?;
            transaction.require(Rows::Some, swap, lost_race());
            match self.publish(vec![(location.clone(), next.to_bytes()?)], transaction).await {
                Ok(()) => return Ok(LoadedView::new(next, location)),
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                Err(error) => return Err(error),
            }
        }
        Err(lost_race())
    }

    async fn read_view(&self, location: String) -> Result<LoadedView> {
        Ok(LoadedView::new(read_metadata_file(&self.storage, &location, ViewMetadata::from_bytes).await?, location))
    }
}
