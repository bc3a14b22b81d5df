//! Runs the manual's recipes as doc tests. They need this package's SQLite, argon2 and hyper.

#[cfg(doctest)]
#[doc = include_str!("../../docs/recipes.md")]
struct Manual;
