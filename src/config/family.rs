//! The settings of one pool and its lanes, as plain data.
//!
//! A change is first planned, which may fail, and then committed, which cannot. A change to one
//! lane visits only that lane and the pool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::group::{Group, Sources};
use super::pool_config::PoolConfig;
use super::resolve::{Host, name_in};
use super::settings::{Settings, check_unchanged};
use crate::model::BuildErrorKind::{Conflict, NotAllowed};
use crate::model::{BuildError, Name};

/// How many of a pool's lanes an error lists.
const LISTED_LANES: usize = 16;

/// Numbers the pool and then its lanes. None is used twice.
pub(super) type Id = u64;
pub(super) const POOL: Id = 0;

/// Over the lanes that have not terminated.
#[derive(Clone, Copy, Default)]
struct Sums {
    /// Wide, since each lane may ask for `usize::MAX`.
    guaranteed_threads: u128,
    lanes_without_guarantee: usize,
}

impl Sums {
    fn add(&mut self, lane: &Group) {
        self.guaranteed_threads += lane.guarantee() as u128;
        self.lanes_without_guarantee += usize::from(lane.guarantee() == 0);
    }

    fn remove(&mut self, lane: &Group) {
        self.guaranteed_threads -= lane.guarantee() as u128;
        self.lanes_without_guarantee -= usize::from(lane.guarantee() == 0);
    }
}

/// A change that has been checked.
pub(super) struct Plan {
    pool: Group,
    lanes: BTreeMap<Id, Group>,
    sums: Sums,
}

impl Plan {
    pub(super) fn pool(&self) -> &Group {
        &self.pool
    }

    /// The pool, and the lanes whose settings may change.
    pub(super) fn ids(&self) -> Vec<Id> {
        [POOL].into_iter().chain(self.lanes.keys().copied()).collect()
    }
}

pub(super) struct Family {
    host: Host,
    pool: Group,
    /// Those that have not terminated.
    lanes: BTreeMap<Id, Box<Group>>,
    last_id: Id,
    sums: Sums,
    /// The entries in the pool's config for which no lane has been built.
    unused_entries: BTreeSet<String>,
}

impl Family {
    pub(super) fn new(host: Host, sources: &Sources) -> Result<Self, BuildError> {
        let name = Name::new(name_in(&sources.started()), None);
        let pool = Group::pool(&name, sources.clone(), host, 0)?;
        sources.config().check_entries(&name)?;
        let unused_entries = sources.config().entries().map(|(lane, _)| lane.to_owned()).collect();
        let sums = Sums::default();
        Ok(Self { host, pool, lanes: BTreeMap::new(), last_id: POOL, sums, unused_entries })
    }

    /// `None` for a lane that has terminated.
    pub(super) fn get(&self, id: Id) -> Option<&Group> {
        if id == POOL { Some(&self.pool) } else { self.lanes.get(&id).map(|lane| &**lane) }
    }

    /// Returns the lane's id. Its guarantee counts from now on.
    pub(super) fn add_lane(&mut self, sources: &Sources) -> Result<Id, BuildError> {
        let name = Name::new(name_in(&sources.started()), Some(&self.pool.name));
        sources.config().check_entries(&name)?;
        let id = self.last_id + 1;
        let plan = self.plan(&name, self.pool.sources.clone(), [(id, &name, sources.clone())])?;
        // What this replaces holds no handler that the new pool does not.
        drop(self.commit(plan));
        self.last_id = id;
        self.unused_entries.remove(&*name);
        Ok(id)
    }

    /// Gives the lane's guarantee back. Returns the lane, which may hold a user's handler.
    pub(super) fn remove_lane(&mut self, id: Id) -> Option<Box<Group>> {
        let lane = self.lanes.remove(&id)?;
        self.sums.remove(&lane);
        self.pool = Group::pool(
            &self.pool.name,
            self.pool.sources.clone(),
            self.host,
            self.sums.guaranteed_threads,
        )
        .expect("only a size from the host depends on the lanes, and it conflicts with nothing");
        Some(lane)
    }

    pub(super) fn plan_reconfigure(
        &self,
        id: Id,
        name: &Name,
        changes: &Settings,
    ) -> Result<Plan, BuildError> {
        changes.check(name)?;
        if id != POOL {
            return self.plan_for_lane(id, name, |sources| sources.reconfigured(changes));
        }
        let pool = self.pool.sources.reconfigured(changes);
        if changes.inherited() == Settings::default() {
            return self.plan(name, pool, []);
        }
        let lanes = self.lanes.iter().map(|(id, lane)| (*id, &lane.name, lane.sources.clone()));
        self.plan(name, pool, lanes)
    }

    pub(super) fn plan_reload(
        &self,
        id: Id,
        name: &Name,
        config: &PoolConfig,
    ) -> Result<Plan, BuildError> {
        config.check_entries(name)?;
        let config = Arc::new(config.clone());
        if id != POOL {
            return self.plan_for_lane(id, name, |sources| sources.reloaded(&config));
        }
        let old_config = self.pool.sources.config();
        let lanes = self.lanes.iter().map(|(id, lane)| {
            let Group { name, sources, .. } = &**lane;
            // A lane that the file says nothing about keeps what `reconfigure` gave it.
            let has_entry = config.entry(name).or(old_config.entry(name)).is_some();
            (
                *id,
                name,
                if has_entry { sources.reloaded(sources.config()) } else { sources.clone() },
            )
        });
        self.plan(name, self.pool.sources.reloaded(&config), lanes)
    }

    /// A lane that has terminated has nothing left to change.
    fn plan_for_lane(
        &self,
        id: Id,
        name: &Name,
        change: impl FnOnce(&Sources) -> Sources,
    ) -> Result<Plan, BuildError> {
        let lane = self.lanes.get(&id).map(|lane| (id, name, change(&lane.sources)));
        self.plan(name, self.pool.sources.clone(), lane)
    }

    /// Resolves the pool and these lanes anew. `asker` is the pool or lane that wants the change.
    fn plan<'a>(
        &self,
        asker: &Name,
        pool: Sources,
        changed: impl IntoIterator<Item = (Id, &'a Name, Sources)>,
    ) -> Result<Plan, BuildError> {
        // Before the lanes, or one of them would be blamed for a value that it only inherits.
        let fixed =
            Group::pool(&self.pool.name, pool.clone(), self.host, self.sums.guaranteed_threads)?
                .resolved
                .fixed;
        check_unchanged(&self.pool.resolved.fixed, &fixed, &self.pool.name)?;
        let mut sums = self.sums;
        let mut lanes = BTreeMap::new();
        for (id, name, sources) in changed {
            let lane = Group::lane(name, sources, &pool)?;
            if let Some(old) = self.lanes.get(&id) {
                check_unchanged(&old.resolved.fixed, &lane.resolved.fixed, name)?;
                sums.remove(old);
            }
            sums.add(&lane);
            lanes.insert(id, lane);
        }
        let pool = Group::pool(&self.pool.name, pool, self.host, sums.guaranteed_threads)?;
        let plan = Plan { pool, lanes, sums };
        self.check_guarantees(asker, &plan)?;
        Ok(plan)
    }

    fn check_guarantees(&self, asker: &Name, plan: &Plan) -> Result<(), BuildError> {
        let threads = plan.pool.resolved.limits.max_threads as u128;
        let total = plan.sums.guaranteed_threads;
        let problem = if total > threads {
            format!("add up to {total}, above the pool's max_threads ({threads})")
        } else if total == threads && plan.sums.lanes_without_guarantee > 0 {
            let unchanged = self.lanes.iter().filter(|(id, _)| !plan.lanes.contains_key(id));
            let mut lanes = plan.lanes.values().chain(unchanged.map(|(_, lane)| &**lane));
            let lane = &lanes.find(|lane| lane.guarantee() == 0).expect("it was counted").name;
            format!(
                "take all of the pool's max_threads ({threads}), so lane {lane:?} could never run a job"
            )
        } else {
            return Ok(());
        };
        let problem = format!(
            "the lanes' guaranteed_threads {problem}; lower a guarantee or raise max_threads"
        );
        Err(BuildError::new(Conflict, asker, problem))
    }

    /// Returns the groups that the plan replaced, which may hold users' handlers.
    pub(super) fn commit(&mut self, plan: Plan) -> Vec<Group> {
        if !Arc::ptr_eq(plan.pool.sources.config(), self.pool.sources.config()) {
            self.unused_entries = self.unused_in(plan.pool.sources.config());
        }
        self.sums = plan.sums;
        let mut replaced = vec![std::mem::replace(&mut self.pool, plan.pool)];
        for (id, lane) in plan.lanes {
            replaced.extend(self.lanes.insert(id, Box::new(lane)).map(|old| *old));
        }
        replaced
    }

    pub(super) fn unused_entries(&self) -> Vec<Name> {
        self.unused_entries.iter().map(|lane| Name::new(lane, Some(&self.pool.name))).collect()
    }

    /// The entries in `config` that match no lane, nor one that has come and gone.
    fn unused_in(&self, config: &PoolConfig) -> BTreeSet<String> {
        let live = BTreeSet::from_iter(self.lanes.values().map(|lane| &*lane.name));
        let was_used = |lane: &str| {
            self.pool.sources.config().entry(lane).is_some() && !self.unused_entries.contains(lane)
        };
        let names = config.entries().map(|(lane, _)| lane);
        names.filter(|lane| !live.contains(lane) && !was_used(lane)).map(str::to_owned).collect()
    }

    /// Refuses a config with an entry that no lane matches.
    pub(super) fn check_lanes(&self, config: &PoolConfig) -> Result<(), BuildError> {
        let Some(entry) = self.unused_in(config).pop_first() else { return Ok(()) };
        let listed = Vec::from_iter(self.lanes.values().take(LISTED_LANES).map(|lane| &lane.name));
        let more = if self.lanes.len() > LISTED_LANES { " and more" } else { "" };
        let problem = format!(
            "the config has settings for lane {entry:?}, but the pool's lanes are {listed:?}{more}; \
             correct the name, or remove the entry"
        );
        Err(BuildError::new(NotAllowed, &self.pool.name, problem))
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use super::*;
    use crate::config::resolve::Preset;
    use crate::model::Shedding;
    use crate::runtime::RejectionPolicy;

    fn sources(settings: Settings) -> Sources {
        Sources::new(settings, PoolConfig::default())
    }

    /// `cpu_bound` on one CPU.
    fn family(settings: Settings) -> Family {
        let host = Host {
            preset: Preset { host_threads: Some(1), keeps_threads: true, ..Preset::default() },
            cpus: 1,
        };
        Family::new(host, &sources(settings)).unwrap()
    }

    fn reconfigure(family: &mut Family, id: Id, changes: &Settings) -> Vec<Id> {
        let plan = family.plan_reconfigure(id, &family.get(id).unwrap().name, changes).unwrap();
        let ids = plan.ids();
        family.commit(plan);
        ids
    }

    fn guarantee(count: usize) -> Settings {
        Settings { guaranteed_threads: Some(count), ..Settings::default() }
    }

    #[test]
    fn one_cpu_makes_room_for_guarantees_and_never_spins() {
        let mut family = family(Settings::default());
        let pool = |family: &Family| {
            let limits = family.pool.resolved.limits;
            (limits.core_threads, limits.max_threads, limits.spin)
        };
        let lane = family.add_lane(&sources(guarantee(1))).unwrap();
        assert_eq!(pool(&family), (2, 2, false));
        family.remove_lane(lane);
        assert_eq!(pool(&family), (1, 1, false));
    }

    #[test]
    fn guarantees_without_a_limit_add_up() {
        let mut family = family(Settings::default());
        let lane = family.add_lane(&sources(guarantee(usize::MAX))).unwrap();
        for count in [0, 1, usize::MAX] {
            assert_eq!(family.add_lane(&sources(guarantee(count))).unwrap_err().kind(), Conflict);
        }
        family.remove_lane(lane);
        assert_eq!(family.pool.resolved.limits.max_threads, 1);
    }

    #[test]
    fn a_change_to_one_of_ten_thousand_lanes_visits_no_other_and_none_leaves_a_trace() {
        let mut family = family(Settings::default());
        let lane = sources(guarantee(1));
        let lanes = Vec::from_iter((0..10_000).map(|_| family.add_lane(&lane).unwrap()));
        let changes = Settings { queue_capacity: Some(5), ..Settings::default() };
        for &id in &lanes {
            assert_eq!(reconfigure(&mut family, id, &changes), [POOL, id]);
        }
        let not_inherited = Settings { spin: Some(false), ..Settings::default() };
        assert_eq!(reconfigure(&mut family, POOL, &not_inherited), [POOL]);
        assert!(lanes.into_iter().all(|id| family.remove_lane(id).is_some()));
        assert!(family.lanes.is_empty() && family.sums.guaranteed_threads == 0);
    }

    #[test]
    fn shedding_needs_no_setting_and_yields_to_a_named_rule() {
        let none = Settings::default;
        let capacity = || Settings { queue_capacity: Some(1024), ..none() };
        let cases = [
            (none(), Shedding::AtFirstPoll),
            (Settings { max_bytes: Some(1), ..none() }, Shedding::AtFirstPoll),
            (capacity(), Shedding::Off),
            (
                Settings { rejection_policy: Some(RejectionPolicy::Abort.into()), ..none() },
                Shedding::Off,
            ),
            (Settings { auto_shed: Some(false), ..none() }, Shedding::Off),
            (Settings { auto_shed: Some(true), ..capacity() }, Shedding::AtSubmission),
        ];
        for (settings, expected) in cases {
            let mut reconfigured = family(none());
            let mut built = family(settings.clone());
            let lane = reconfigured.add_lane(&sources(none())).unwrap();
            assert_eq!(built.add_lane(&sources(none())), Ok(lane));
            reconfigure(&mut reconfigured, POOL, &settings);
            for family in [built, reconfigured] {
                let shedding = |id: Id| family.get(id).unwrap().resolved.limits.shedding;
                assert_eq!([POOL, lane].map(shedding), [expected; 2], "{settings:?}");
            }
        }
    }

    #[test]
    fn a_lane_has_its_pools_limit_on_futures() {
        let mut family = family(Settings::default());
        let lane = family.add_lane(&sources(Settings::default())).unwrap();
        let max_futures = |family: &Family| family.get(lane).unwrap().resolved.limits.max_futures;
        assert_eq!(max_futures(&family), 10_000);
        reconfigure(&mut family, POOL, &Settings { max_futures: Some(7), ..Settings::default() });
        assert_eq!(max_futures(&family), 7);
    }
}
