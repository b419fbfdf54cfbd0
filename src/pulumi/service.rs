//! The ResourceProvider service: turns each request into a call of a [`Handler`], and its result into a reply.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prost_types::Struct;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::{Request, Response, Status};

use super::component::construct;
use super::diff::{Change, Diff};
use super::failure::{self, FailureEncoder};
use super::handler::{Call, Failure, Handler, Stored};
use super::host::Host;
use super::log::Log;
use super::naming::NameSource;
use super::path::Path;
use super::proto::check_request::autonaming_options::Mode;
use super::proto::diff_response::DiffChanges;
use super::proto::property_diff::Kind;
use super::proto::resource_provider_server::ResourceProvider;
use super::provider::Provider;
use super::secrets::Reason;
use super::urn::Urn;
use super::value::Value;
use super::{proto, wire};

type Reply<T> = Result<Response<T>, Status>;

pub struct Service<P> {
    provider: P,
    is_started_by_engine: bool,
    session: Mutex<Session>,
    background: TaskTracker,
}

/// What belongs to one engine. A provider that is attached to for debugging meets several in turn.
#[derive(Default)]
struct Session {
    log: Log,
    cancel: CancellationToken,
    /// None until it is configured.
    host: Option<Host>,
    run_id: Arc<str>,
    is_handover: bool,
}

impl Session {
    fn host(&self) -> Result<&Host, Status> {
        self.host.as_ref().ok_or_else(|| Status::failed_precondition("not configured yet"))
    }

    fn with_engine(address: &str) -> Self {
        if address.is_empty() {
            return Self { run_id: std::process::id().to_string().into(), ..Self::default() };
        }
        Self { log: Log::to_engine(address), run_id: address.into(), ..Self::default() }
    }
}

impl<P: Provider> Service<P> {
    pub fn new(provider: P, engine_address: Option<&str>, background: TaskTracker) -> Self {
        let session = Session::with_engine(engine_address.unwrap_or_default());
        Self { provider, is_started_by_engine: engine_address.is_some(), session: Mutex::new(session), background }
    }

    fn session(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn handler(&self, urn: &str) -> Result<Arc<dyn Handler>, Status> {
        let token = Urn(urn).token();
        // `pulumi do --stateless` takes a component for a resource.
        if self.provider.component(token).is_some() {
            return Err(Status::invalid_argument(format!("{token} is a component, so only a program can make one")));
        }
        let session = self.session();
        let handlers = &session.host()?.handlers;
        handlers.get(token).cloned().ok_or_else(|| {
            let known: Vec<_> = handlers.keys().copied().collect();
            Status::invalid_argument(format!("there is no resource type {token}; there are {}", known.join(", ")))
        })
    }

    fn call(&self, urn: String, timeout_seconds: f64) -> Call {
        let session = self.session();
        Call {
            timeout: Duration::try_from_secs_f64(timeout_seconds).ok().filter(|timeout| !timeout.is_zero()),
            has_small_failures: false,
            cancel: session.cancel.clone(),
            log: session.log.about(&urn),
            background: self.background.clone(),
            run_id: Arc::clone(&session.run_id),
            urn,
        }
    }

    fn room_bytes<T>(&self, request: &Request<T>) -> usize {
        failure::room_bytes(request.metadata(), self.is_started_by_engine)
    }

    /// A preview gives no id.
    async fn create_or_update(
        &self,
        call: Call,
        old: Option<Stored>,
        inputs: Value,
        ignored: Vec<Path>,
        preview: bool,
        room_bytes: usize,
    ) -> Result<proto::CreateResponse, Status> {
        let (handler, log, is_stored) = (self.handler(&call.urn)?, call.log.clone(), old.is_some());
        let call = Call { has_small_failures: room_bytes == failure::TIGHT_ROOM_BYTES, ..call };
        let result = if preview {
            handler
                .preview(call, old, inputs, ignored)
                .await
                .map(|outputs| (String::new(), outputs))
                .map_err(Failure::from)
        } else {
            handler.apply(call, old, inputs, ignored).await.map(|stored| (stored.id, stored.outputs))
        };
        log.close().await;
        let refresh_before_update = handler.refreshes_before_update();
        let encoder = FailureEncoder { room_bytes, is_stored, with_inputs: false, refresh_before_update };
        let (id, outputs) = result.map_err(|failure| encoder.status(failure))?;
        Ok(proto::CreateResponse { id, properties: Some(wire::encode(&outputs)), refresh_before_update })
    }
}

#[tonic::async_trait]
impl<P: Provider> ResourceProvider for Service<P> {
    async fn handshake(
        &self,
        request: Request<proto::ProviderHandshakeRequest>,
    ) -> Reply<proto::ProviderHandshakeResponse> {
        *self.session() = Session::with_engine(&request.get_ref().engine_address);
        Ok(Response::new(proto::ProviderHandshakeResponse {
            accept_secrets: true,
            accept_resources: true,
            supports_autonaming_configuration: true,
        }))
    }

    async fn attach(&self, request: Request<proto::PluginAttach>) -> Reply<()> {
        *self.session() = Session::with_engine(&request.get_ref().address);
        Ok(Response::new(()))
    }

    async fn get_plugin_info(&self, _: Request<()>) -> Reply<proto::PluginInfo> {
        Ok(Response::new(proto::PluginInfo { version: env!("CARGO_PKG_VERSION").to_owned() }))
    }

    async fn get_schema(&self, _: Request<proto::GetSchemaRequest>) -> Reply<proto::GetSchemaResponse> {
        Ok(Response::new(proto::GetSchemaResponse { schema: self.provider.schema() }))
    }

    async fn check_config(&self, request: Request<proto::CheckRequest>) -> Reply<proto::CheckResponse> {
        let inputs = request.into_inner().news;
        let failures = check_failures(self.provider.check_config(&decode(inputs.clone())?));
        Ok(Response::new(proto::CheckResponse { inputs, failures }))
    }

    /// The engine's own comparison serves. It asks a provider that is configured already only about a resource that
    /// comes from another provider, as every resource does when the SDK's version changes.
    async fn diff_config(&self, _: Request<proto::DiffRequest>) -> Reply<proto::DiffResponse> {
        let mut session = self.session();
        session.is_handover = session.host.is_some();
        Err(Status::unimplemented("no change of the configuration replaces a resource"))
    }

    async fn configure(&self, request: Request<proto::ConfigureRequest>) -> Reply<proto::ConfigureResponse> {
        let proto::ConfigureRequest { args, id, urn } = request.into_inner();
        let handlers = self.provider.configure(&decode(args)?)?;
        self.session().host = Some(Host::new(format!("{urn}::{id}"), handlers));
        Ok(Response::new(proto::ConfigureResponse {
            accept_secrets: true,
            supports_preview: true,
            accept_resources: true,
            supports_autonaming_configuration: true,
        }))
    }

    async fn check(&self, request: Request<proto::CheckRequest>) -> Reply<proto::CheckResponse> {
        let request = request.into_inner();
        let (handler, names) = (self.handler(&request.urn)?, name_source(&request));
        self.session().host()?.note_check(&request.urn);
        let (inputs, mut problems) =
            handler.check(&request.urn, &decode(request.olds)?, &decode(request.news.clone())?, &names);
        if problems.is_empty() {
            let (call, is_handover) = (self.call(request.urn, 0.0), self.session().is_handover);
            let log = call.log.clone();
            problems.extend(handler.validate_replacement(call, is_handover).await.err());
            log.close().await;
        }
        // A mistaken input has become unknown, and outside a preview the engine would complain of that instead.
        let inputs = if problems.is_empty() { Some(wire::encode(&inputs)) } else { request.news };
        Ok(Response::new(proto::CheckResponse { inputs, failures: check_failures(problems) }))
    }

    async fn diff(&self, request: Request<proto::DiffRequest>) -> Reply<proto::DiffResponse> {
        let request = request.into_inner();
        let old = stored(request.id, request.old_inputs, request.olds)?;
        let (handler, call) = (self.handler(&request.urn)?, self.call(request.urn, 0.0));
        let log = call.log.clone();
        let diff = handler.diff(call, old, decode(request.news)?).await;
        log.close().await;
        let (mut diff, ignored) = (diff?, paths(&request.ignore_changes));
        diff.changes.retain(|path, _| !path.is_covered_by_any(&ignored));
        Ok(Response::new(diff_response(&diff)))
    }

    async fn create(&self, request: Request<proto::CreateRequest>) -> Reply<proto::CreateResponse> {
        let (room_bytes, request) = (self.room_bytes(&request), request.into_inner());
        let (call, inputs) = (self.call(request.urn, request.timeout), decode(request.properties)?);
        self.create_or_update(call, None, inputs, Vec::new(), request.preview, room_bytes).await.map(Response::new)
    }

    async fn update(&self, request: Request<proto::UpdateRequest>) -> Reply<proto::UpdateResponse> {
        let (room_bytes, request) = (self.room_bytes(&request), request.into_inner());
        let (call, inputs) = (self.call(request.urn, request.timeout), decode(request.news)?);
        let old = stored(request.id, request.old_inputs, request.olds)?;
        let ignored = paths(&request.ignore_changes);
        let proto::CreateResponse { properties, refresh_before_update, .. } =
            self.create_or_update(call, Some(old), inputs, ignored, request.preview, room_bytes).await?;
        Ok(Response::new(proto::UpdateResponse { properties, refresh_before_update }))
    }

    async fn read(&self, request: Request<proto::ReadRequest>) -> Reply<proto::ReadResponse> {
        let (room_bytes, request) = (self.room_bytes(&request), request.into_inner());
        let (handler, call) = (self.handler(&request.urn)?, self.call(request.urn, request.timeout));
        let (log, refresh_before_update) = (call.log.clone(), handler.refreshes_before_update());
        let found = handler.read(call, stored(request.id, request.inputs, request.properties)?).await;
        log.close().await;
        let encoder = FailureEncoder { room_bytes, is_stored: true, with_inputs: true, refresh_before_update };
        let response = found.or_else(|failure| encoder.of_read(failure).map(Some))?.map(|found| proto::ReadResponse {
            id: found.id,
            properties: Some(wire::encode(&found.outputs)),
            inputs: Some(wire::encode(&found.inputs)),
            refresh_before_update,
        });
        Ok(Response::new(response.unwrap_or_default()))
    }

    async fn delete(&self, request: Request<proto::DeleteRequest>) -> Reply<()> {
        let request = request.into_inner();
        let (handler, call) = (self.handler(&request.urn)?, self.call(request.urn, request.timeout));
        let log = call.log.clone();
        let result = handler.delete(call, stored(request.id, request.old_inputs, request.properties)?).await;
        log.close().await;
        Ok(Response::new(result?))
    }

    async fn construct(&self, request: Request<proto::ConstructRequest>) -> Reply<proto::ConstructResponse> {
        let request = request.into_inner();
        let unknown = || Status::invalid_argument(format!("there is no component type {}", request.r#type));
        let component = self.provider.component(&request.r#type).ok_or_else(unknown)?;
        let inputs = decode(request.inputs.clone())?;
        let host = self.session().host()?.clone();
        construct(component, request, inputs, host, self.call(String::new(), 0.0)).await.map(Response::new)
    }

    /// Also sent at every normal end, so it only tells the operations, which then answer with what they have.
    async fn cancel(&self, _: Request<()>) -> Reply<()> {
        self.session().cancel.cancel();
        Ok(Response::new(()))
    }
}

fn decode(bag: Option<Struct>) -> Result<Value, Status> {
    wire::decode(bag).map_err(|(key, error)| Status::invalid_argument(format!("{key}: {error}")))
}

fn stored(id: String, inputs: Option<Struct>, outputs: Option<Struct>) -> Result<Stored, Status> {
    Ok(Stored { id, inputs: decode(inputs)?, outputs: decode(outputs)? })
}

fn paths(spelled: &[String]) -> Vec<Path> {
    spelled.iter().filter_map(|path| Path::parse(path)).collect()
}

fn name_source(request: &proto::CheckRequest) -> NameSource {
    match request.autonaming.as_ref().map(|options| (options.mode(), options.proposed_name.clone())) {
        Some((Mode::Propose, name)) => NameSource::Proposed(name),
        Some((Mode::Enforce, name)) => NameSource::Enforced(name),
        Some((Mode::Disable, _)) => NameSource::Disabled,
        None => {
            NameSource::Random { logical_name: Urn(&request.urn).name().to_owned(), seed: request.random_seed.clone() }
        }
    }
}

/// The path stands in the reason. Given as `property`, it would make the engine print the value, secret or not.
fn check_failures(problems: Vec<Reason>) -> Vec<proto::CheckFailure> {
    problems.iter().map(|reason| proto::CheckFailure { property: String::new(), reason: reason.to_string() }).collect()
}

fn diff_response(diff: &Diff) -> proto::DiffResponse {
    let mut response = proto::DiffResponse { has_detailed_diff: true, ..Default::default() };
    let (mut changed, mut replacing) = (BTreeSet::new(), BTreeSet::new());
    for (path, change) in &diff.changes {
        let replaces = diff.replacing.contains(path);
        let spellable = path.spellable();
        let kind = match (if spellable == *path { *change } else { Change::Updated }, replaces) {
            (Change::Added, false) => Kind::Add,
            (Change::Added, true) => Kind::AddReplace,
            (Change::Removed, false) => Kind::Delete,
            (Change::Removed, true) => Kind::DeleteReplace,
            (Change::Updated, false) => Kind::Update,
            (Change::Updated, true) => Kind::UpdateReplace,
        };
        response
            .detailed_diff
            .insert(spellable.to_string(), proto::PropertyDiff { kind: kind.into(), input_diff: true });
        changed.extend(path.root());
        replacing.extend(path.root().filter(|_| replaces));
    }
    let has_changes = !changed.is_empty() || diff.needs_update;
    response.set_changes(if has_changes { DiffChanges::DiffSome } else { DiffChanges::DiffNone });
    response.delete_before_replace = diff.delete_before_replace;
    response.diffs = changed.into_iter().map(str::to_owned).collect();
    response.replaces = replacing.into_iter().map(str::to_owned).collect();
    response
}
