//! Making room under `DiscardOldest`.

use super::indexes::Victims;
use super::{GroupId, Need, Payload, Room, State};
use crate::base::slab::Slot;
use crate::model::{Cause, Lack, NO_KEY};

/// The most jobs that one newcomer pushes out for one limit.
const MAX_VICTIMS: usize = 256;

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Evicts jobs that do not rank above `priority` until `need` fits. For a limit that it cannot
    /// get under it evicts none, except that a queue above a lowered capacity shrinks towards it.
    #[cold]
    pub(super) fn evict_for(
        &mut self,
        id: GroupId,
        (need, priority): (Need, i32),
        mut lack: Lack,
    ) -> Result<(), Lack> {
        loop {
            let (victims, are_enough) = self.victims(id, (need, priority), lack);
            for slot in victims {
                self.groups[id].fail(slot, Cause::Evicted(lack), self.now, &mut self.effects);
            }
            if !are_enough {
                return Err(if let Lack::Room(_) = lack {
                    Lack::Room(self.load(id))
                } else {
                    lack
                });
            }
            match self.find_room(id, need) {
                Ok(_) => return Ok(()),
                Err(next) => lack = next,
            }
        }
    }

    fn victims(&self, id: GroupId, (need, priority): (Need, i32), lack: Lack) -> (Vec<Slot>, bool) {
        let group = &self.groups[id];
        let (own, key) = (Victims::OfKey(need.key), group.keys.get(need.key));
        let (victims, mut lacking) = match lack {
            Lack::Room(_) => (Victims::Any, self.places_lacking(id, need.room)),
            Lack::KeyLimit { limit } => (own, key.queued() - limit + 1),
            // Each one also frees a place.
            Lack::KeyShare { queued, free } => (own, (queued - free) / 2 + 1),
            Lack::KeyRunning { .. } => (own, self.places_lacking(id, Room::Queue)),
            Lack::Bytes { wanted, held, limit } => {
                (Victims::WithBytes, held - limit.saturating_sub(wanted))
            }
            Lack::Time { .. } => (if need.key == NO_KEY { Victims::Any } else { own }, 1),
            Lack::BytesAwaited { .. } | Lack::Threads => return (Vec::new(), false),
        };
        let mut slots = Vec::new();
        for slot in group.queue.eviction_order(victims, group.promised).take(MAX_VICTIMS) {
            let entry = group.queue.entry(slot);
            if entry.priority > priority {
                break;
            }
            // Each key waits for its own jobs, so another's would gain the newcomer no time.
            if matches!(lack, Lack::Time { .. }) && entry.key != need.key {
                continue;
            }
            slots.push(slot);
            let freed = if victims == Victims::WithBytes { entry.bytes } else { 1 };
            lacking = lacking.saturating_sub(freed);
            if lacking == 0 {
                return (slots, true);
            }
        }
        let above_capacity = match lack {
            Lack::Room(_) if slots.len() == MAX_VICTIMS => MAX_VICTIMS,
            Lack::Room(_) => slots.len().saturating_sub(group.limits.queue_capacity),
            _ => 0,
        };
        slots.truncate(above_capacity);
        (slots, false)
    }
}
