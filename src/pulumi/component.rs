//! Components: resources that do nothing but register other resources with the engine.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use anyhow::anyhow;
use futures::future::BoxFuture;
use serde_json::json;
use tonic::Status;
use tonic::transport::{Channel, Endpoint};

use super::handler::Call;
use super::host::{Child, Host, SKIP_VARIABLE};
use super::invoker::Invoker;
use super::path::Path;
use super::proto::construct_response::PropertyDependencies;
use super::proto::register_resource_request::CustomTimeouts;
use super::proto::resource_monitor_client::ResourceMonitorClient;
use super::proto::{self, RegisterResourceRequest, RegisterResourceResponse};
use super::secrets::{Reason, Redactor};
use super::urn::Urn;
use super::value::Value;
use super::wire;

pub trait Component: Send + Sync {
    /// Registers the children, and gives the component's outputs. At preview, any input may be unknown.
    fn construct<'a>(&'a self, construction: &'a Construction) -> BoxFuture<'a, Result<Value, Reason>>;
}

/// A component that the engine knows of, and whose children are still to come.
pub struct Construction {
    pub name: String,
    pub inputs: Value,
    /// The same, with each resource's URN in the place of its id.
    pub inputs_with_urns: Value,
    pub is_preview: bool,
    /// The option `providers`, with those of its parents: `URN::ID` by package.
    pub providers: BTreeMap<String, String>,
    /// The URNs that the component and its inputs depend on. No child starts before those resources are done.
    pub dependencies: Vec<String>,
    /// The resource options that mean something only for a resource with a state, and so are the children's.
    options: RegisterResourceRequest,
    host: Host,
    call: Call,
    urn: String,
    monitor: ResourceMonitorClient<Channel>,
    children: Mutex<BTreeSet<String>>,
}

/// Another resource of the stack, as the engine has it in this run.
pub struct Registered {
    /// None for a component, and for a resource that has not been created.
    pub id: Option<String>,
    /// The URN of its provider. A component has none.
    pub provider: Option<String>,
    /// Its outputs. Those of a provider are its configuration.
    pub state: Value,
}

impl Construction {
    pub async fn look_up(&self, urn: &str) -> anyhow::Result<Registered> {
        let request = proto::ResourceInvokeRequest {
            tok: "pulumi:pulumi:getResource".to_owned(),
            args: Some(wire::encode(&json!({"urn": urn}).into())),
            accept_resources: true,
            ..proto::ResourceInvokeRequest::default()
        };
        let answer = self.monitor.clone().invoke(request).await.map_err(|status| anyhow!("{}", status.message()))?;
        let found = wire::decode(answer.into_inner().r#return).map_err(|(key, error)| anyhow!("its {key} {error}"))?;
        let text = |key| found.str_at(&[key]).filter(|text| !text.is_empty());
        Ok(Registered {
            id: text("id").map(str::to_owned),
            provider: text("provider").and_then(|reference| Some(reference.rsplit_once("::")?.0.to_owned())),
            state: found.field("state").cloned().unwrap_or_default(),
        })
    }

    /// `provider` is a `URN::ID`. Without one, the default provider of each function's package answers.
    pub fn invoker(&self, provider: Option<String>) -> Invoker {
        Invoker { monitor: self.monitor.clone(), provider: provider.unwrap_or_default() }
    }

    /// The URN that a child with the component's own name will have.
    pub fn child_urn(&self, token: &str) -> String {
        Urn(&self.urn).of_child(token)
    }

    pub fn reason(&self, error: anyhow::Error) -> Reason {
        Redactor::default().with_secrets_of(&self.inputs).redact(format!("{error:#}"))
    }

    /// These outputs of a child, as the component's own. A child that is still to be made may not have them.
    pub fn pass_on(&self, outputs: &Value, keys: &[&str]) -> Value {
        let is_unknown = self.is_preview && keys.iter().all(|key| outputs.field(key).is_none());
        let missing = if is_unknown { Value::Unknown } else { Value::Null };
        let output = |key: &&str| (key.to_string(), outputs.field(key).unwrap_or(&missing).clone());
        Value::Object(keys.iter().map(output).collect())
    }

    pub fn ignored_changes(&self) -> &[String] {
        &self.options.ignore_changes
    }

    /// Returns once the child is done. It has the component's options, and depends on the URNs in `after` too.
    pub async fn register(&self, token: &str, name: &str, inputs: &Value, after: &[String]) -> Result<Child, Reason> {
        let child = RegisterResourceRequest {
            r#type: token.to_owned(),
            name: name.to_owned(),
            parent: self.urn.clone(),
            custom: true,
            object: Some(wire::encode(inputs)),
            dependencies: Vec::from_iter(self.dependencies.iter().chain(after).cloned().collect::<BTreeSet<_>>()),
            // With only a version, the engine could start a second default provider for it.
            provider: self.host.reference.clone(),
            supports_partial_values: true,
            ..self.options.clone()
        };
        let redactor = Redactor::default().with_secrets_of(&self.inputs).with_secrets_of(inputs);
        let registered = register(&self.monitor, child).await;
        let RegisterResourceResponse { urn, id, object } = registered
            .map_err(|status| redactor.redact(format!("its child {token} has not succeeded: {}", status.message())))?;
        self.children.lock().unwrap_or_else(PoisonError::into_inner).insert(urn.clone());
        let outputs = wire::decode(object)
            .map_err(|(key, error)| redactor.redact(format!("the output {key} of {name} {error}")))?;
        Ok(Child { urn, id, outputs })
    }

    /// If `--target` has left out a child that makes nothing, does its work here, so that no dependent that is targeted
    /// starts without it. Gives the outputs if anything was due. At preview they are unknown.
    pub async fn catch_up(&self, child: &Child, old_and_new_inputs: [&Value; 2]) -> Result<Option<Value>, Reason> {
        if !self.host.is_left_out_by_target(child) {
            return Ok(None);
        }
        let CustomTimeouts { create, update } = self.options.custom_timeouts.clone().unwrap_or_default();
        let timeout = humantime::parse_duration(if child.id.is_empty() { &create } else { &update }).ok();
        let log = self.call.log.about(&self.urn);
        let call = Call { urn: child.urn.clone(), timeout, log: log.clone(), ..self.call.clone() };
        let outputs = self.host.apply_unrecorded(call, child, old_and_new_inputs, self.is_preview).await;
        log.close().await;
        let advice = format!("--target does not skip this wait. To go on without it, set {SKIP_VARIABLE}=true.");
        outputs.map_err(|reason| Redactor::default().redact(format!("{}\n{advice}", reason.as_str())))
    }
}

/// The engine's Construct. Each output depends on all the children, so whatever uses one waits for them.
pub async fn construct(
    component: &dyn Component,
    request: proto::ConstructRequest,
    inputs: Value,
    host: Host,
    call: Call,
) -> Result<proto::ConstructResponse, Status> {
    let endpoint = Endpoint::from_shared(format!("http://{}", request.monitor_endpoint))
        .map_err(|error| Status::invalid_argument(format!("cannot reach the engine: {error}")))?;
    let mut monitor =
        ResourceMonitorClient::new(endpoint.connect_lazy()).max_decoding_message_size(wire::MAX_MESSAGE_BYTES);
    let of_inputs = request.input_dependencies.into_values().flat_map(|input| input.urns);
    let dependencies = Vec::from_iter(of_inputs.chain(request.dependencies).collect::<BTreeSet<_>>());
    let own = RegisterResourceRequest {
        r#type: request.r#type,
        name: request.name.clone(),
        parent: request.parent,
        protect: request.protect,
        dependencies: dependencies.clone(),
        providers: request.providers.clone(),
        retain_on_delete: request.retain_on_delete,
        aliases: request.aliases,
        deleted_with: request.deleted_with,
        ..RegisterResourceRequest::default()
    };
    let urn = register(&monitor, own).await?.urn;
    let options = RegisterResourceRequest {
        custom_timeouts: request
            .custom_timeouts
            .map(|given| CustomTimeouts { create: given.create, update: given.update }),
        additional_secret_outputs: request.additional_secret_outputs,
        delete_before_replace: request.delete_before_replace.unwrap_or_default(),
        ignore_changes: request.ignore_changes,
        replace_on_changes: request.replace_on_changes,
        replace_with: request.replace_with,
        replacement_trigger: request.replacement_trigger,
        hooks: request.resource_hooks.map(|given| proto::register_resource_request::ResourceHooksBinding {
            before_create: given.before_create,
            after_create: given.after_create,
            before_update: given.before_update,
            after_update: given.after_update,
            before_delete: given.before_delete,
            after_delete: given.after_delete,
            on_error: given.on_error,
        }),
        ..RegisterResourceRequest::default()
    };
    let construction = Construction {
        name: request.name,
        inputs,
        inputs_with_urns: wire::decode_with(request.inputs, wire::Reference::Urn).unwrap_or_default(),
        is_preview: request.dry_run,
        providers: request.providers,
        options,
        host,
        call,
        urn,
        dependencies,
        monitor: monitor.clone(),
        children: Mutex::default(),
    };
    let mut outputs = component.construct(&construction).await?;

    let Construction { urn, children, options, .. } = construction;
    options.additional_secret_outputs.iter().for_each(|key| outputs.conceal(&Path::of(&[key])));
    let state = Some(wire::encode(&outputs));
    let finished = proto::RegisterResourceOutputsRequest { urn: urn.clone(), outputs: state.clone() };
    monitor.register_resource_outputs(finished).await?;
    let urns = Vec::from_iter(children.into_inner().unwrap_or_else(PoisonError::into_inner));
    let on_children = |(key, _): (&String, _)| (key.clone(), PropertyDependencies { urns: urns.clone() });
    Ok(proto::ConstructResponse { urn, state, state_dependencies: outputs.entries().map(on_children).collect() })
}

async fn register(
    monitor: &ResourceMonitorClient<Channel>,
    resource: RegisterResourceRequest,
) -> Result<RegisterResourceResponse, Status> {
    let request =
        RegisterResourceRequest { accept_secrets: true, accept_resources: true, alias_specs: true, ..resource };
    Ok(monitor.clone().register_resource(request).await?.into_inner())
}
