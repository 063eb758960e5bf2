//! `DROP`.

use datafusion::prelude::DataFrame;
use sastrugi_spec::ErrorKind;

use crate::error::{Result, unless};
use crate::sql::cursor::Cursor;
use crate::sql::names::Place;
use crate::sql::{NAMESPACE_WORDS, Run};

impl Run<'_> {
    /// `None` for what DataFusion drops itself, such as a temporary table.
    pub(in crate::sql) async fn drop(&self, cursor: &mut Cursor<'_>) -> Result<Option<DataFrame>> {
        let (is_view, is_table) = (cursor.sees("VIEW"), cursor.sees("TABLE"));
        if !cursor.accept_any(&["VIEW", "TABLE"]) && !cursor.accept_any(&NAMESPACE_WORDS) {
            return Ok(None);
        }
        let (if_there, name) = (cursor.accept("IF EXISTS"), cursor.name()?);
        let purges = is_table && cursor.accept("PURGE");
        let cascades = !cursor.accept("RESTRICT") && cursor.accept("CASCADE");
        cursor.finish()?;
        if let Some(temporary) = self.scope.foreign(&self.state, &name).filter(|_| is_view || is_table)
            && self.context.table_exist(temporary.clone()).unwrap_or(false)
        {
            self.ensure_free("dropping a table outside its catalogs")?;
            self.context.deregister_table(temporary)?;
            return self.nothing().map(Some);
        }
        let place = self.scope.place(&self.state, &name, if is_view || is_table { 2 } else { 1 })?;
        self.begin_change();
        let dropped = if is_view {
            place.with_table_name(|lake, name| async move { lake.drop_view(name).await }).await
        } else if purges {
            place.with_table_name(|lake, name| async move { lake.catalog().purge_table(&name).await }).await
        } else if is_table {
            place.with_table_name(|lake, name| async move { lake.drop_table(name).await }).await
        } else {
            drop_namespace(&place, cascades).await
        };
        match dropped {
            Err(miss) if if_there && miss.is_not_found() => {}
            dropped => dropped?,
        }
        self.nothing().map(Some)
    }
}

async fn drop_namespace(place: &Place, cascades: bool) -> Result<()> {
    let (lake, outer) = (place.lake().await?, place.existing_namespace().await?);
    if !cascades {
        return Ok(lake.drop_namespace(outer).await?);
    }
    let mut namespaces = lake.list_namespaces().await?;
    namespaces.retain(|it| it.levels().starts_with(outer.levels()));
    for namespace in namespaces.iter().rev() {
        for view in unless(ErrorKind::Unsupported, lake.list_views(namespace).await)?.unwrap_or_default() {
            lake.drop_view(view).await?;
        }
        for table in lake.list_tables(namespace).await? {
            lake.drop_table(table).await?;
        }
        // One that only held others may have gone with them.
        unless(ErrorKind::NotFound, lake.drop_namespace(namespace).await)?;
    }
    Ok(())
}
