//! Stats, dumps, events, metrics and config files.
