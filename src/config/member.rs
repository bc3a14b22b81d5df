//! Building a pool or a lane, and keeping the runtime in step with its family's settings.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::family::{Family, Id, POOL, Plan};
use super::group::Sources;
use super::pool_config::PoolConfig;
use super::resolve::{Host, Preset, Resolved, name_in};
use super::settings::{Scope, Settings};
use crate::base::contain::Contained;
use crate::base::sync::{Mutex, MutexGuard};
use crate::model::{BuildError, BuildErrorKind, Growth, Name, StaticSettings};
use crate::runtime::{Blueprint, Events, Hooks, Pool, RejectionHandler, Update, reconfigure};

/// All that a builder gathers.
#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) preset: Preset,
    /// A preset's complaint about its arguments.
    pub(crate) problem: Option<&'static str>,
    pub(crate) settings: Settings,
    pub(crate) config: PoolConfig,
    pub(crate) hooks: Hooks,
}

/// Its lock orders all changes to a pool and its lanes, and comes before the runtime's. No user
/// code runs under it, so a handler that may be the last of its clones is dropped outside.
struct State {
    family: Family,
    /// The pool, and the lanes that are built and have not terminated.
    running: BTreeMap<Id, Running>,
}

struct Running {
    pool: Arc<Pool>,
    /// What the runtime was last given.
    applied: Box<Resolved>,
}

/// A pool or a lane, as a member of its family.
pub(crate) struct Member {
    pool: Arc<Pool>,
    fixed: StaticSettings,
    id: Id,
    state: Arc<Mutex<State>>,
}

impl Member {
    pub(crate) fn new_pool(draft: Draft) -> Result<Self, BuildError> {
        let Draft { preset, problem, settings, config, mut hooks } = draft;
        if let Some(problem) = problem {
            let name = Name::new(name_in(&config.settings.over(&settings)), None);
            return Err(BuildError::new(BuildErrorKind::InvalidValue, &name, problem));
        }
        let has_entries = config.entries().next().is_some();
        let sources = Sources::new(settings, config);
        let family = Family::new(Host::new(preset), &sources)?;
        let (name, resolved) = settings_of(&family, POOL);
        let events = Events::new(&name);
        events.configured(None, &resolved.limits);
        if sources.config_selects_queue_first() {
            events.growth_order_changed(&resolved.limits);
        }
        let state = Arc::new(Mutex::new(State { family, running: BTreeMap::new() }));
        if has_entries {
            warn_at_first_thread(Arc::downgrade(&state), &mut hooks);
        }
        let pool = Pool::new(&resolved.fixed, blueprint(name, &resolved, hooks));
        Ok(Self::join(state, POOL, pool, resolved))
    }

    pub(crate) fn new_lane(&self, draft: Draft) -> Result<Self, BuildError> {
        let Draft { settings, config, mut hooks, .. } = draft;
        let name = Name::new(name_in(&config.settings.over(&settings)), Some(self.name()));
        if self.id != POOL {
            let problem =
                format!("a lane has no lanes; add {name:?} to the pool, or give its jobs a key");
            return Err(BuildError::new(BuildErrorKind::NotAllowed, self.name(), problem));
        }
        if let Some(hook) = hooks.threads.first_named() {
            Scope::Threads.check(hook, &name)?;
        }
        let sources = Sources::new(settings, config);
        let mut state = self.state.lock();
        let id = state.family.add_lane(&sources)?;
        let (name, mut resolved) = settings_of(&state.family, id);
        // Building runs user code, so other changes may come in between.
        drop(state);
        // `join` gives the lane its guarantee, in one step with any growth of the pool.
        resolved.limits.guaranteed_threads = 0;
        hooks.inherit(&self.pool);
        leave_at_termination(Arc::downgrade(&self.state), id, &mut hooks);
        let lane = self.pool.new_lane(blueprint(name, &resolved, hooks));
        let lane = lane.inspect_err(|_| leave(&self.state, id))?;
        Ok(Self::join(Arc::clone(&self.state), id, lane, resolved))
    }

    fn join(state: Arc<Mutex<State>>, id: Id, pool: Arc<Pool>, built_with: Resolved) -> Self {
        let mut locked = state.lock();
        // The pool may have shut down meanwhile, and ended the lane.
        if locked.family.get(id).is_some() {
            let running =
                Running { pool: Arc::clone(&pool), applied: Box::new(built_with.clone()) };
            locked.running.insert(id, running);
        }
        apply(locked, &[POOL, id], |other, has_changed| has_changed && other != id);
        Self { pool, fixed: built_with.fixed, id, state }
    }

    #[inline]
    pub(crate) fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }

    pub(crate) fn fixed(&self) -> &StaticSettings {
        &self.fixed
    }

    fn name(&self) -> &Name {
        &self.pool.common.name
    }

    pub(crate) fn reconfigure(&self, changes: &Settings) -> Result<(), BuildError> {
        let state = self.state.lock();
        let plan = state.family.plan_reconfigure(self.id, self.name(), changes)?;
        self.commit(state, plan);
        Ok(())
    }

    pub(crate) fn reload(&self, config: &PoolConfig) -> Result<(), BuildError> {
        let state = self.state.lock();
        let plan = state.family.plan_reload(self.id, self.name(), config)?;
        let old_growth = settings_of(&state.family, POOL).1.limits.growth;
        let has_new_order =
            old_growth != Growth::QueueFirst && plan.pool().sources.config_selects_queue_first();
        let limits = plan.pool().resolved.limits;
        self.commit(state, plan);
        if has_new_order {
            Events::new(self.name()).growth_order_changed(&limits);
        }
        if self.id == POOL {
            warn_of_unused_entries(&self.state);
        }
        Ok(())
    }

    pub(crate) fn check_reload(&self, config: &PoolConfig) -> Result<(), BuildError> {
        self.state.lock().family.plan_reload(self.id, self.name(), config).map(drop)
    }

    pub(crate) fn check_lanes(&self, config: &PoolConfig) -> Result<(), BuildError> {
        if self.id != POOL {
            return config.check_entries(self.name());
        }
        self.state.lock().family.check_lanes(config)
    }

    fn commit(&self, mut state: MutexGuard<'_, State>, plan: Plan) {
        let ids = plan.ids();
        let replaced = state.family.commit(plan);
        apply(state, &ids, |id, has_changed| has_changed || id == self.id);
        drop(replaced);
    }
}

/// Gives the runtime the new settings of these groups in one step, and unlocks. `is_reported`
/// picks those that get an event, from a group's id and whether it has changed.
fn apply(mut locked: MutexGuard<'_, State>, ids: &[Id], is_reported: impl Fn(Id, bool) -> bool) {
    let State { family, running } = &mut *locked;
    let mut updates = Vec::new();
    let mut reports = Vec::new();
    let mut replaced = Vec::new();
    for &id in ids {
        let Some((group, running)) = family.get(id).zip(running.get_mut(&id)) else { continue };
        let new = &group.resolved;
        let has_changed = *running.applied != *new;
        if is_reported(id, has_changed) {
            reports.push((Events::new(&group.name), running.applied.limits, new.limits));
        }
        if has_changed {
            let pool = Arc::clone(&running.pool);
            updates.push(Update { pool, limits: new.limits, handler: handler(new) });
            replaced.push(std::mem::replace(&mut *running.applied, new.clone()));
        }
    }
    reconfigure(&mut updates, || drop(locked));
    for (events, old, new) in reports {
        events.configured(Some(&old), &new);
    }
}

fn settings_of(family: &Family, id: Id) -> (Name, Resolved) {
    let group = family.get(id).expect("it cannot have terminated yet");
    (group.name.clone(), group.resolved.clone())
}

fn handler(resolved: &Resolved) -> Option<RejectionHandler> {
    resolved.policy.as_ref()?.get().handler()
}

fn blueprint(name: Name, resolved: &Resolved, hooks: Hooks) -> Blueprint {
    let max_labels = resolved.fixed.max_labels;
    Blueprint { name, max_labels, limits: resolved.limits, handler: handler(resolved), hooks }
}

/// A lane needs its threads until it terminates, which may be long after its last handle is gone.
fn leave_at_termination(state: Weak<Mutex<State>>, id: Id, hooks: &mut Hooks) {
    let users_hook = hooks.group.termination.take();
    hooks.group.termination = Some(Contained::new(Arc::new(move || {
        if let Some(state) = state.upgrade() {
            leave(&state, id);
        }
        if let Some(hook) = &users_hook {
            hook();
        }
    })));
}

fn leave(state: &Mutex<State>, id: Id) {
    let mut locked = state.lock();
    let removed = (locked.family.remove_lane(id), locked.running.remove(&id));
    apply(locked, &[POOL], |_, has_changed| has_changed);
    drop(removed);
}

/// Lanes are built after their pool, so the first sign that all are there is that work begins.
fn warn_at_first_thread(state: Weak<Mutex<State>>, hooks: &mut Hooks) {
    let has_warned = AtomicBool::new(false);
    let users_hook = hooks.threads.start.take();
    hooks.threads.start = Some(Contained::new(Arc::new(move |index| {
        if let Some(state) = state.upgrade().filter(|_| !has_warned.swap(true, Relaxed)) {
            warn_of_unused_entries(&state);
        }
        if let Some(hook) = &users_hook {
            hook(index);
        }
    })));
}

fn warn_of_unused_entries(state: &Mutex<State>) {
    let unused = state.lock().family.unused_entries();
    for lane in unused {
        Events::new(&lane).unknown_lane();
    }
}
