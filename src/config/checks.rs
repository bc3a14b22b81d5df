//! The values that a setting can never have. Each complaint reads on from the setting's name.

use std::time::Duration;

use crate::model::BuildErrorKind::{self, InvalidValue, NotAllowed};

/// A smaller number was meant as KiB. A job that overflows its stack aborts the process.
const MIN_STACK_SIZE: usize = 64 << 10;

pub(super) type Checked = Result<(), (BuildErrorKind, String)>;

fn require(is_valid: bool, complaint: &str) -> Checked {
    if is_valid { Ok(()) } else { Err((InvalidValue, complaint.to_owned())) }
}

pub(super) fn any<T>(_value: &T) -> Checked {
    Ok(())
}

pub(super) fn not_zero<T: From<u8> + PartialEq>(count: &T) -> Checked {
    require(*count != T::from(0), "is 0; set it to 1 or more, or leave it unset")
}

pub(super) fn some_threads(count: &usize) -> Checked {
    require(*count > 0, "is 0, so no job could run; set it to 1 or more")
}

pub(super) fn some_time(span: &Duration) -> Checked {
    require(!span.is_zero(), "is zero; set a duration above zero, or leave it unset")
}

pub(super) fn no_nul(name: &str) -> Checked {
    require(!name.contains('\0'), "contains a NUL, which a thread's name cannot; remove it")
}

pub(super) fn usable_stack(bytes: &usize) -> Checked {
    let complaint = format!(
        "is {bytes} bytes, and a job needs at least 64 KiB; \
         for KiB, write \"512 KiB\" in a config file or 512 << 10 in code"
    );
    require(*bytes >= MIN_STACK_SIZE, &complaint)
}

pub(super) fn has_os_priority(low: &bool) -> Checked {
    if !low || cfg!(feature = "os-priority") {
        return Ok(());
    }
    let complaint =
        "needs offlane's feature `os-priority`; turn the feature on, or remove the setting";
    Err((NotAllowed, complaint.to_owned()))
}
