//! Tells that a machine which still runs commands is about to stop or to reboot.

/// A shell function that succeeds if systemd is stopping, or if logind is about to have it stop. A shutdown that is more
/// than five minutes away does not count, as it does not for logins.
pub const IS_GOING_DOWN: &str = r#"is_going_down() {
    due=$(sed -n 's/^USEC=\(.*\)......$/\1/p' /run/systemd/shutdown/scheduled)
    [ -n "$due" ] && [ "$((due - $(date +%s)))" -le 300 ] && return
    [ -d /run/systemd/seats ] && [ "$(busctl --auto-start=no --timeout=2 get-property org.freedesktop.login1 \
        /org/freedesktop/login1 org.freedesktop.login1.Manager PreparingForShutdown)" = "b true" ] && return
    [ "$(systemctl is-system-running)" = stopping ]
} 2>/dev/null"#;
