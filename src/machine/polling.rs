//! How often a wait reads again when no event tells of the change that it awaits.

use std::time::Duration;

const BRISK_PAUSE: Duration = Duration::from_millis(150);
pub const SLOW_PAUSE: Duration = Duration::from_millis(750);
const BRISK_FOR: Duration = Duration::from_secs(120);

pub fn polling_pause(waited: Duration) -> Duration {
    if waited < BRISK_FOR { BRISK_PAUSE } else { SLOW_PAUSE }
}
