//! Starts the real binary and drives it over HTTP and with signals.

mod callers;
mod disk;
mod harness;
mod http;
mod observe;
mod overload;
mod reload;
mod reports;
mod routes;
mod shutdown;
mod start_up;
