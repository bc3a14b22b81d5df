//! What stands in for the export without the feature `metrics`.

use crate::base::clock::Tick;
use crate::model::Name;
use crate::sched::{GroupId, Run};

pub(crate) struct Meters;

impl Meters {
    pub(crate) fn register(_pool: &Name) -> Self {
        Self
    }

    pub(crate) fn export(&self) -> Export {
        Export
    }

    pub(crate) fn job_took_credit(&self) {}

    pub(crate) fn job_ran(&self, _run: &Run, _ended: Tick) {}

    pub(crate) fn job_slow(&self) {}
}

pub(crate) struct Export;

#[derive(Default)]
pub(crate) struct Differences {}

impl Differences {
    pub(crate) fn note<'a, S>(
        &mut self,
        _state: &S,
        _id: GroupId,
        _export: impl FnOnce() -> Option<&'a mut Export>,
    ) {
    }

    pub(crate) fn export(&self) {}
}
