//! The state machine, checked without threads or clocks.
