//! The real threads and cells under loom.
