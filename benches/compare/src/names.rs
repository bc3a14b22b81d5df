//! The names that the command line and the tables share.

use clap::ValueEnum;

/// The name that selects `value` on the command line.
pub fn name(value: impl ValueEnum) -> String {
    let value = value.to_possible_value().expect("no variant is skipped");
    value.get_name().to_owned()
}
