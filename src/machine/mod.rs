//! What the back ends that run machines share. It knows none of them.

pub mod cloud_init;
mod interfaces;
mod polling;
mod power;
mod probes;
mod shutdown;
mod snapshot;
mod tail;

pub use self::interfaces::{Interface, Interfaces, condition};
pub use self::polling::{SLOW_PAUSE, polling_pause};
pub use self::power::{
    DEFAULT_STOP_SECONDS, announce_restart, check_switch, is_meant_to_be_stopped, refuse_restart, restart_is_refused,
    stop_timeout_seconds, warn_of_force,
};
pub use self::probes::{COMMAND_TIMEOUT, result_of_command, try_port, try_request};
pub use self::shutdown::IS_GOING_DOWN;
pub use self::snapshot::{FAILED, document, judge, snapshot_of};
pub use self::tail::Tail;
