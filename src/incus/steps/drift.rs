//! Finds what has happened in the guest that makes steps due again.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::mounts::{is_in_reach, mount_points};
use super::progress::Progress;
use super::records::Boot;
use super::scope::LARGEST_MARKER_BYTES;
use super::spec::Step;
use super::stamps::Stamps;
use super::{file, shared_files};
use crate::digest::random_token;
use crate::incus::api::Devices;
use crate::incus::client::retry_known_races;
use crate::incus::guest::{Guest, Tracker, View};

const BOOT_ID_TIMEOUT: Duration = Duration::from_secs(10);
const FINGERPRINT_LENGTH: usize = 12;

impl Progress {
    /// For a refresh.
    pub async fn notice_drift(&mut self, tracker: &Tracker<'_>, steps: &[Step]) {
        let stamps = self.notice_rebuild(tracker).await.unwrap_or_else(|error| {
            tracker.operation.warn(format!("cannot tell whether it was rebuilt: {error:#}"));
            Stamps::Valid
        });
        self.notice_restore(tracker, steps, stamps);
        self.notice_boot(tracker, steps).await;
        for step in steps.iter().filter(|step| !step.runs_once()) {
            let Some(path) = step.path() else { continue };
            if let Err(error) = self.notice_changed_file(&tracker.guest, &tracker.view, step, path).await {
                let name = step.name.as_str();
                tracker.operation.warn(format!("step \"{name}\": cannot tell whether {path} has changed: {error:#}"));
            }
        }
    }

    /// A rebuild keeps the instance's name, uuid and configuration, and may keep its image.
    pub(super) async fn notice_rebuild(
        &mut self,
        Tracker { guest, operation, view, .. }: &Tracker<'_>,
    ) -> Result<Stamps> {
        let image = view.document.setting("volatile.base_image").unwrap_or_default();
        let image: String = image.chars().take(FINGERPRINT_LENGTH).collect();
        let has_other_image = self.image.as_ref().is_some_and(|known| *known != image);
        let path = self.scope.marker_path();
        let is_read = self.expects_marker() && view.can_read_files();
        let found = match is_read {
            true => retry_known_races(|| guest.read_file(&path, LARGEST_MARKER_BYTES)).await?,
            false => self.marker.clone().map(String::into_bytes),
        };
        // An image brings the marker of the instance that it was published from. That of a `Steps` has another name.
        let is_own =
            |own: &String| found.as_ref().is_some_and(|it| it == own.as_bytes() || !self.scope.is_the_instances());
        let lacks_marker = self.marker.as_ref().is_some_and(|own| !is_own(own));
        if has_other_image && self.scope.is_the_instances() {
            operation.warn(format!(
                "{} was rebuilt from another image. To go back to the declared one: pulumi up --replace '{}'",
                guest.subject(),
                operation.urn()
            ));
        }
        let mut stamps = Stamps::Valid;
        if self.was_restored(view) && !has_other_image {
            if is_read && found.is_none() {
                operation
                    .warn(format!("{} was restored from a snapshot that is older than its steps", guest.subject()));
                self.undo_own_runs();
                stamps = Stamps::Void;
            }
            self.has_lost_marker |= self.marker.take_if(|own| found.as_deref() != Some(own.as_bytes())).is_some();
        } else if has_other_image || lacks_marker {
            if !self.is_empty() {
                operation.warn(format!("{} was rebuilt, so all steps run again", guest.subject()));
            }
            self.start_over(random_token()?);
        }
        self.image = Some(image);
        Ok(stamps)
    }

    pub(super) async fn notice_boot(&mut self, tracker: &Tracker<'_>, steps: &[Step]) {
        if steps.iter().any(Step::reruns_after_start) {
            // A virtual machine without its agent may be rebooting, and a frozen instance is still in its boot.
            let is_between_boots = !tracker.view.has_agent && !tracker.view.live.is_frozen();
            let now = if is_between_boots { None } else { Some(boot_of(tracker).await) };
            self.forget_other_boots(now.as_ref());
        }
    }

    async fn notice_changed_file(&mut self, guest: &Guest<'_>, view: &View, step: &Step, path: &str) -> Result<()> {
        // After a failed update the record may be of another path than these inputs name.
        let record = self.finished(&step.name).filter(|record| record.digest == step.digest());
        let Some(left) = record.and_then(|record| record.file.clone()) else { return Ok(()) };
        if !is_in_reach(guest, view, path).await? {
            return Ok(());
        }
        let now = file::fingerprint(guest, path).await?;
        // Another resource's steps may edit the file, but not take it away.
        if now == left || (now != file::ABSENT && shared_files::as_last_left(guest, path).await?.as_ref() == Some(&now))
        {
            self.set_fingerprint(&step.name, now);
        } else {
            self.make_due(&step.name);
        }
        Ok(())
    }

    /// Makes the file steps due whose files a change of the disks will hide, or take away.
    pub fn notice_new_mounts(&mut self, steps: &[Step], before: &Devices, after: &Devices) {
        // Only another source or place matters, and not a size or a limit.
        let place =
            |devices: &Devices, name: &str| ["pool", "source", "path"].map(|key| devices.get(name)?.get(key).cloned());
        let changed = |devices: &Devices| {
            let mut devices = devices.clone();
            devices.retain(|name, _| place(before, name) != place(after, name));
            mount_points(&devices)
        };
        let points = [changed(before), changed(after)].concat();
        let overlaps =
            |path: &str| points.iter().any(|point| point.starts_with(path) || Path::new(path).starts_with(point));
        self.rerun(steps.iter().filter(|step| step.path().is_some_and(overlaps)));
    }
}

pub(super) async fn boot_of(Tracker { guest, view, .. }: &Tracker<'_>) -> Boot {
    let id = guest.output_of(&["cat", "/proc/sys/kernel/random/boot_id"], BOOT_ID_TIMEOUT).await;
    Boot(view.live.boot.clone(), id.map(|id| id.chars().take(FINGERPRINT_LENGTH).collect()))
}
