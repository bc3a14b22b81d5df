//! A metrics recorder whose series are sites.

use std::sync::Arc;

use metrics::{
    Counter, CounterFn, Gauge, GaugeFn, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder,
    SharedString, Unit,
};

use super::plan::Site;
use super::probe::Probe;

pub struct ProbedRecorder(pub Arc<Probe>);

impl Recorder for ProbedRecorder {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.0.clone())
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.0.clone())
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.0.clone())
    }
}

impl CounterFn for Probe {
    fn increment(&self, _: u64) {
        self.visit(Site::Meter);
    }

    fn absolute(&self, _: u64) {}
}

impl GaugeFn for Probe {
    fn increment(&self, _: f64) {
        self.visit(Site::Meter);
    }

    fn decrement(&self, _: f64) {
        self.visit(Site::Meter);
    }

    fn set(&self, _: f64) {
        self.visit(Site::Meter);
    }
}

impl HistogramFn for Probe {
    fn record(&self, _: f64) {
        self.visit(Site::Histogram);
    }
}
