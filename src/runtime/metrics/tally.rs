//! The values that the pools of one name have, for a gauge that is not their plain sum.

/// Each value but zero, in order, and how many pools have it. There is seldom more than one.
/// Changes come in any order, so a count can be below zero for a moment.
#[derive(Default)]
pub(super) struct Tally(Vec<(u64, i64)>);

impl Tally {
    pub(super) fn replace(&mut self, old: u64, new: u64) {
        self.count(old, -1);
        self.count(new, 1);
    }

    #[inline]
    fn count(&mut self, value: u64, change: i64) {
        match self.0.binary_search_by_key(&value, |it| it.0) {
            Ok(at) if self.0[at].1 == -change => _ = self.0.remove(at),
            Ok(at) => self.0[at].1 += change,
            Err(at) if value > 0 => self.0.insert(at, (value, change)),
            Err(_) => {}
        }
    }

    pub(super) fn highest(&self) -> u64 {
        self.0.iter().rfind(|(_, count)| *count > 0).map_or(0, |(value, _)| *value)
    }

    /// It saturates, so one unbounded limit makes it `u64::MAX`.
    pub(super) fn sum(&self) -> u64 {
        let parts = self.0.iter().map(|(value, count)| value.saturating_mul(*count.max(&0) as u64));
        parts.fold(0, u64::saturating_add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_give_the_same_in_any_order_and_leave_nothing_behind() {
        let changes = [(0, 9), (9, 4), (0, 4), (4, 2)];
        for order in [[0, 1, 2, 3], [3, 2, 1, 0], [1, 3, 0, 2], [2, 0, 3, 1]] {
            let mut tally = Tally::default();
            order.iter().for_each(|&at| tally.replace(changes[at].0, changes[at].1));
            assert_eq!((tally.highest(), tally.sum()), (4, 6));
            tally.replace(4, 0);
            tally.replace(2, 0);
            assert!(tally.0.is_empty());
        }
    }
}
