//! One suite, compiled against each library.

mod on_tokio {
    use tokio::fs;
    include!("parity_suite.rs");
}

mod on_offlane {
    use offlane::fs;
    include!("parity_suite.rs");
}
