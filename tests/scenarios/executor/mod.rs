//! Admission, threads, policies, hooks and shutdown.
