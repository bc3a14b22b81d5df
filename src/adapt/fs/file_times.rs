//! Timestamps to set on a file.

use std::time::SystemTime;

/// The timestamps for [`File::set_times`](super::File::set_times). Those not set stay as they are.
#[doc = example!(
    "let times = FileTimes::new().set_modified(std::time::UNIX_EPOCH);",
    "File::create(&path).await?.set_times(times).await?;",
)]
#[derive(Clone, Debug, Default)]
#[must_use = "timestamps do nothing until `File::set_times` gets them"]
pub struct FileTimes(pub(super) std::fs::FileTimes);

impl FileTimes {
    /// None set.
    #[doc = example!("File::create(&path).await?.set_times(FileTimes::new()).await?;")]
    pub fn new() -> Self {
        Self::default()
    }

    /// The time of the last access.
    #[doc = example!("let times = FileTimes::new().set_accessed(std::time::SystemTime::now());")]
    pub fn set_accessed(self, time: SystemTime) -> Self {
        Self(self.0.set_accessed(time))
    }

    /// The time of the last modification.
    #[doc = example!("let times = FileTimes::new().set_modified(std::time::SystemTime::now());")]
    pub fn set_modified(self, time: SystemTime) -> Self {
        Self(self.0.set_modified(time))
    }

    /// The time of creation. Windows and Apple's systems only.
    #[doc = example!("let times = FileTimes::new().set_created(std::time::SystemTime::now());")]
    #[cfg(any(windows, target_vendor = "apple"))]
    pub fn set_created(self, time: SystemTime) -> Self {
        #[cfg(target_vendor = "apple")]
        use std::os::darwin::fs::FileTimesExt;
        #[cfg(windows)]
        use std::os::windows::fs::FileTimesExt;

        Self(self.0.set_created(time))
    }
}
