//! Late callers, told apart by key.
//!
//! A key whose callers are often late is *listed*: it has its own evidence and patience, so it costs
//! the other keys nothing. The rest are counted together, so an overload from many keys is cured too.

use std::collections::VecDeque;
use std::iter;

use super::late_callers::{AT_ONCE, CALLERS_IN_A_PROOF, LateCallers};
use crate::base::clock::Tick;
use crate::model::Key;

const MOST_KEYS: usize = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct ByKey {
    listed: Vec<(Key, LateCallers)>,
    rest: LateCallers,
    /// The keys of the latest late callers among the rest, and when they left.
    candidates: VecDeque<(Key, Tick)>,
}

impl ByKey {
    pub(super) fn iter(&self) -> impl Iterator<Item = &LateCallers> {
        self.listed.iter().map(|(_, callers)| callers).chain(iter::once(&self.rest))
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut LateCallers> {
        self.listed.iter_mut().map(|(_, callers)| callers).chain(iter::once(&mut self.rest))
    }

    /// Where this key's samples go.
    pub(super) fn of(&mut self, key: Key) -> &mut LateCallers {
        let listed = self.listed.iter_mut().find(|(listed, _)| *listed == key);
        listed.map_or(&mut self.rest, |(_, callers)| callers)
    }

    /// The callers by whose patience this key's jobs are judged.
    pub(super) fn standard_for(&self, key: Key) -> &LateCallers {
        let own = self.listed.iter().find(|(it, callers)| *it == key && callers.has_learnt());
        own.map_or(&self.rest, |(_, callers)| callers)
    }

    /// Lists the key of a late caller, if it has had others lately.
    pub(super) fn consider_listing(&mut self, key: Key, now: Tick) {
        let earlier = self.candidates.iter().filter(|(candidate, _)| *candidate == key);
        let is_same_caller = earlier.clone().any(|(_, at)| now.saturating_sub(*at) < AT_ONCE);
        if is_same_caller || self.listed.iter().any(|(listed, _)| *listed == key) {
            return;
        }
        // Once many keys have proved an overload together, only one that stands out is listed.
        let needed = if self.rest.has_learnt() { MOST_KEYS / 2 } else { 1 };
        if earlier.count() >= needed {
            if self.listed.len() == MOST_KEYS {
                self.listed.retain(|(_, callers)| callers.has_learnt() || callers.callers() > 1);
            }
            if self.listed.len() < MOST_KEYS {
                self.listed.push((key, LateCallers::default()));
                return;
            }
        }
        if self.candidates.len() == MOST_KEYS {
            self.candidates.pop_front();
        }
        self.candidates.push_back((key, now));
    }

    /// Learns the patience of all who have a part in a first proof.
    pub(super) fn learn(&mut self, now: Tick) {
        let has_a_part = |callers: &LateCallers| callers.callers() >= CALLERS_IN_A_PROOF;
        // Each patience has to be proved again and again, which wastes work. So keep few.
        if has_a_part(&self.rest) {
            self.listed.retain(|(_, callers)| callers.waste() > self.rest.waste());
        }
        self.iter_mut().filter(|it| has_a_part(it)).for_each(|callers| callers.learn(now));
    }

    pub(super) fn waste(&self) -> Tick {
        self.iter().map(LateCallers::waste).fold(0, Tick::saturating_add)
    }

    /// How many patiences are known.
    pub(super) fn learnt(&self) -> u64 {
        self.iter().filter(|callers| callers.has_learnt()).count() as u64
    }
}
