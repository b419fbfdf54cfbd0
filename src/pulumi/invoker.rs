//! Calls the functions of other providers through the engine, which can do so only while the program runs.

use tonic::transport::Channel;

use super::proto::resource_monitor_client::ResourceMonitorClient;
use super::proto::{ResourceInvokeRequest, ResourceInvokeResponse};
use super::value::Value;
use super::wire;

#[derive(Clone)]
pub struct Invoker {
    pub(super) monitor: ResourceMonitorClient<Channel>,
    /// `URN::ID`, or empty for the default provider.
    pub(super) provider: String,
}

pub enum InvokeError {
    /// The call has not reached a provider, or its answer cannot be read.
    Engine(String),
    /// The engine drops the code of a provider's error, so there is only its text.
    Provider(String),
    /// The provider has refused arguments. Each reason comes with the argument's name, which may be empty.
    Arguments(Vec<(String, String)>),
}

impl Invoker {
    /// A token with fewer than two colons makes the engine panic, and so do wrong arguments to one of its own functions.
    pub async fn invoke(&self, token: &str, args: &Value) -> Result<Value, InvokeError> {
        let request = ResourceInvokeRequest {
            tok: token.to_owned(),
            args: Some(wire::encode(args)),
            provider: self.provider.clone(),
            accept_resources: false,
        };
        let answer = self.monitor.clone().invoke(request).await.map_err(|status| {
            match status.message().strip_prefix(&format!("invocation of {token} returned an error: ")) {
                Some(text) => InvokeError::Provider(text.to_owned()),
                None => InvokeError::Engine(status.message().trim_start_matches("Invoke: ").to_owned()),
            }
        })?;
        let ResourceInvokeResponse { r#return, failures } = answer.into_inner();
        if !failures.is_empty() {
            return Err(InvokeError::Arguments(failures.into_iter().map(|it| (it.property, it.reason)).collect()));
        }
        wire::decode(r#return).map_err(|(key, error)| InvokeError::Engine(format!("the result's {key} {error}")))
    }
}
