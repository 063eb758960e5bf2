//! What stands for the clouds in a build without them.

use sastrugi_spec::Result;

use crate::access::Access;
use crate::routes::Object;

pub(crate) struct Clouds;

impl Clouds {
    pub(crate) fn new(_: &Access, _: Option<&Self>) -> Self {
        Self
    }

    pub(crate) fn object(&self, _scheme: &str, _rest: &str) -> Result<Option<Object>> {
        Ok(None)
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Gateway {}

impl Gateway {
    pub(crate) fn destination(&self) -> Result<String> {
        match *self {}
    }

    pub(crate) fn deletes_by_itself(&self) -> bool {
        match *self {}
    }

    pub(crate) async fn delete(&self) -> Result<()> {
        match *self {}
    }
}
