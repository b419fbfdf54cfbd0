//! The serial console, which tells why a guest has died or never answers. libvirt keeps no history of it.

use anyhow::Result;

use crate::libvirt::objects::Handle;
use crate::libvirt::rpc::Libvirt;
use crate::lifecycle::Operation;

const OPEN_CONSOLE: u32 = 201;
/// These leave out the flag that would take the console from someone who is using it.
const FLAGS: u32 = 0;

/// Shows the end of what the guest has printed during `wait`, if that does not pass.
pub async fn listen_during<T>(
    libvirt: &Libvirt,
    operation: &Operation,
    domain: &Handle,
    wait: impl Future<Output = Result<T>>,
) -> Result<T> {
    // Such a wait ends as soon as the domain runs.
    if operation.criteria().ready.is_empty() {
        return wait.await;
    }
    let mut console = None;
    let listen = async {
        console = libvirt.listen(OPEN_CONSOLE, domain.arguments().optional_string(None).u32(FLAGS)).await.ok();
        std::future::pending().await
    };
    let waited = tokio::select! {
        waited = wait => waited,
        never = listen => never,
    };
    if let Some(console) = console.filter(|_| waited.is_err()) {
        let title = format!("the end of the console of the domain {}", domain.name);
        operation.show_redacted(title, &console.redacted(operation));
    }
    waited
}
