//! The Incus resources that are only a document: one mechanism, and in `kinds` what tells them apart.

mod kind;
mod kinds;

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use self::kind::{Declared, Kind};
pub use self::kinds::{Network, NetworkForward, Profile, Project, StoragePool, StorageVolume};
use super::Incus;
use super::client::{ApiError, Url, despite_hiccups, is_forgotten};
use super::ownership::{self, CREATING_KEY, TOKEN_KEY};
use super::shared_keys::{self, Owned, snake_case};
use crate::lifecycle::{Claim, Found, Ledger, Marked, Operation, Prior, Refreshed, Resource, Server, Want};
use crate::pulumi::{Diff, NameRules, Path, Problem, Value};

pub struct Simple<K>(Arc<Incus>, PhantomData<K>);

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    project: Option<String>,
    place: Vec<String>,
    /// These objects have no uid. For one that was imported without a token, its name stands in.
    claim: Claim,
    owned: Owned,
    target: Option<String>,
    confirmed: bool,
}

impl State {
    fn id(&self) -> String {
        self.project.iter().chain(&self.place).cloned().collect::<Vec<_>>().join("/")
    }

    fn name(&self) -> &str {
        self.place.last().map_or("", String::as_str)
    }

    fn covers(&self, live: &Json) -> bool {
        self.claim.covers(Some(self.name()), ownership::token(live))
    }
}

impl<K: Kind> Simple<K> {
    pub fn new(incus: &Arc<Incus>) -> Self {
        Self(Arc::clone(incus), PhantomData)
    }

    fn place(inputs: &Value) -> Vec<String> {
        K::ID_PARTS.iter().map(|key| inputs.text_at(&[key]).unwrap_or_default().to_owned()).collect()
    }

    fn collection(state: &State) -> Url {
        K::collection(&state.place).with("project", state.project.as_deref()).with("target", state.target.as_deref())
    }

    fn url(state: &State) -> Url {
        Self::collection(state).child(state.name())
    }

    fn subject(state: &State) -> String {
        format!("the {} {}", K::NOUN, state.name())
    }

    async fn read(&self, operation: &Operation, state: &State) -> Result<Option<Json>> {
        Ok(self.0.read(operation, &Self::url(state)).await?.map(|reply| reply.metadata))
    }

    async fn find_own(&self, operation: &Operation, state: &State) -> Result<Option<Json>> {
        Ok(self.read(operation, state).await?.filter(|live| state.covers(live)))
    }

    fn project(&self, named: Option<&str>) -> Result<Option<String>> {
        let project = || named.map_or_else(|| Ok(self.0.target()?.project.clone()), |named| Ok(named.to_owned()));
        K::IN_PROJECT.then(project).transpose()
    }

    async fn create(&self, operation: &Operation, inputs: &Value, state: &State, ledger: &Ledger<Self>) -> Result<()> {
        let mut document = shared_keys::merged(&json!({}), inputs, &Owned::default());
        for key in K::FIXED.iter().chain(K::ID_PARTS.last()) {
            document[snake_case(key)] = inputs.field(key).map(Value::to_json).unwrap_or_default();
        }
        document["config"][TOKEN_KEY] = json!(state.claim.token);
        document["config"][CREATING_KEY] = operation.creating_mark().into();

        let receipt = ledger.record(state.id(), state);
        let url = Self::collection(state);
        let created = despite_hiccups(|| self.0.perform(operation, Method::POST, &url, &document, "creating")).await;
        // Most refusals come as 500, which does not say whether something was made.
        if let Err(error) = &created
            && !ApiError::is_unanswered(error)
        {
            if self.find_own(operation, state).await?.is_none() {
                ledger.retract(receipt);
            } else if is_forgotten(error) {
                return Ok(());
            }
        }
        created.with_context(|| format!("cannot create {}", Self::subject(state)))
    }
}

impl<K: Kind> Resource for Simple<K> {
    const TOKEN: &'static str = K::TOKEN;
    const NAME: Option<(&'static [&'static str], NameRules)> = match K::LONGEST_NAME {
        Some(max_length) => Some((&["name"], NameRules { max_length, lowercase: false })),
        None => None,
    };
    /// Not the project: one that lacks a feature shares the default project's objects.
    const IDENTITY: &'static [&'static [&'static str]] = &[&["name"], &["listenAddress"], &["pool"]];
    const PLACE: &'static [&'static [&'static str]] = &[&["project"], &["pool"]];

    type Inputs = Declared<K>;
    type Outputs = K::Outputs;
    type State = State;

    fn check(&self, inputs: &mut Value) -> Vec<Problem> {
        let mut problems = shared_keys::check(inputs);
        for key in K::ID_PARTS.iter().chain(&["project"]) {
            let fault = match inputs.text_at(&[key]) {
                Some("" | "." | "..") => "must not be empty, \".\" or \"..\"".to_owned(),
                Some(name) if name.contains('/') => "must not contain \"/\"".to_owned(),
                // 63 is only our own bound on automatic names. A lower one is the server's.
                Some(name)
                    if *key == "name"
                        && K::LONGEST_NAME.is_some_and(|longest| longest < 63 && name.len() > longest) =>
                {
                    format!("may have at most {} characters", K::LONGEST_NAME.unwrap_or_default())
                }
                _ => continue,
            };
            problems.push(Problem::new(Path::of(&[key]), fault));
        }
        problems
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.0.target().ok()?.server)
    }

    fn home(state: &mut State) -> &mut Server {
        &mut state.claim.server
    }

    fn needs_replacing(input: &Path, new: Option<&Value>, old: &Prior<Self>) -> bool {
        match (input.root(), new.and_then(Value::as_text)) {
            (_, None) => false,
            (Some("project"), new) => new != old.state.project.as_deref(),
            (Some("target"), _) => old.inputs.get(input).is_some() || old.state.claim.uid.is_none(),
            _ => true,
        }
    }

    fn plan(old: &Prior<Self>, _: &Value, diff: &mut Diff) -> Result<()> {
        if K::HOLDS_DATA {
            diff.refuse_replacing(&Self::subject(&old.state))?;
        }

        Ok(())
    }

    fn preview(
        &self,
        operation: &Operation,
        old: Option<&Prior<Self>>,
        inputs: &Value,
        outputs: &mut Value,
    ) -> Result<()> {
        old.inspect(|old| old.state.owned.warn_of_kept_keys(operation, &old.inputs, inputs));
        if let Some(project) =
            old.and_then(|old| old.state.project.as_deref()).filter(|_| inputs.field("project").is_none())
        {
            outputs.set(&Path::of(&["project"]), project.into());
        }
        Ok(())
    }

    async fn converge(&self, operation: &Operation, want: &Want<Self>, ledger: &Ledger<Self>) -> Result<K::Outputs> {
        let (inputs, old) = (&want.raw_inputs, want.old.as_ref());
        let server = self.0.server(operation).await?;
        let mut state = State {
            project: self.project(inputs.text_at(&["project"]).or(old.and_then(|old| old.state.project.as_deref())))?,
            place: Self::place(inputs),
            claim: Claim::new(server.clone())?,
            owned: Owned::by(inputs),
            target: inputs.text_at(&["target"]).map(str::to_owned),
            confirmed: false,
        };
        let (subject, live) = (Self::subject(&state), self.read(operation, &state).await?);
        match old {
            Some(old) if live.as_ref().is_some_and(|live| old.state.covers(live)) => {
                old.state.owned.warn_of_kept_keys(operation, &old.inputs, inputs);
                state.claim = Claim { server, ..old.state.claim.clone() };
                state.owned = state.owned.and(&old.state.owned);
            }
            _ => {
                if let Some(old) = old {
                    let (home, existed) = (&old.state.claim.server, old.state.confirmed);
                    home.allow_making_again(operation, &server, &subject, existed, Some(ownership::ADVICE))?;
                }
                match &live {
                    Some(live) => ownership::require_leftover(operation, live, &subject, &state.id())?,
                    None => self.create(operation, inputs, &state, ledger).await?,
                }
            }
        }
        state.confirmed = true;
        ledger.record(state.id(), &state);

        // The mark comes off here and not in the background: changing a profile or a network touches the
        // instances that use it, and those are about to be made.
        let change = |live: &Json| {
            let mut document =
                shared_keys::merged(&shared_keys::without_config_key(live, CREATING_KEY), inputs, &state.owned);
            if live["config"][CREATING_KEY].is_string() {
                document["config"][TOKEN_KEY] = json!(state.claim.token);
            }
            Ok(document)
        };
        let url = Self::url(&state);
        despite_hiccups(|| self.0.modify(operation, &url, change))
            .await
            .with_context(|| format!("cannot update {subject}"))?;
        state.owned = Owned::by(inputs);
        ledger.record(state.id(), &state);
        Ok(state.project.into())
    }

    async fn marked_objects(&self, inputs: &Value) -> Result<Vec<Marked>> {
        let (project, mut place) = (self.project(inputs.text_at(&["project"]))?, Self::place(inputs));
        let collection = K::collection(&place).with("project", project.as_deref());
        place.pop();
        ownership::marked_objects(&self.0, collection, &[Vec::from_iter(project), place].concat()).await
    }

    async fn refresh(&self, operation: &Operation, old: &Prior<Self>) -> Result<Refreshed<Self>> {
        let (mut state, server) = (old.state.clone(), self.0.server(operation).await?);
        let Some(live) = self.find_own(operation, &state).await? else {
            return Ok(Refreshed::Absent(server));
        };
        state.claim.server = server;
        let inputs = shared_keys::live_inputs(&old.inputs, &live);
        Ok(Refreshed::Here(Found { inputs, outputs: state.project.clone().into(), state }))
    }

    async fn import(&self, operation: &Operation, id: &str) -> Result<Found<Self>> {
        let form = format!("{}{}", if K::IN_PROJECT { "[project/]" } else { "" }, K::ID_PARTS.join("/"));
        let (project, place) = ownership::parse_id(id, K::ID_PARTS.len(), &form)?;
        ensure!(K::IN_PROJECT || project.is_none(), "\"{id}\" is not an id; write it as {form}");
        let mut state = State {
            project: self.project(project)?,
            place: place.iter().map(|part| (*part).to_owned()).collect(),
            claim: Claim {
                server: self.0.server(operation).await?,
                uid: place.last().map(|name| (*name).to_owned()),
                token: None,
            },
            owned: Owned::default(),
            target: None,
            confirmed: true,
        };
        let live =
            self.read(operation, &state).await?.with_context(|| format!("there is no {} {}", K::NOUN, state.id()))?;
        ensure!(live["managed"] != false, "{} is not managed by Incus", Self::subject(&state));
        state.claim.token = ownership::token(&live).map(str::to_owned);

        let mut inputs = shared_keys::describing(&live);
        K::ID_PARTS.iter().zip(place).for_each(|(key, part)| inputs[key] = part.into());
        K::FIXED.iter().for_each(|key| inputs[key] = live[snake_case(key)].clone());
        if let Some(project) = project {
            inputs["project"] = project.into();
        }
        Ok(Found { inputs: inputs.into(), outputs: state.project.clone().into(), state })
    }

    async fn delete(&self, operation: &Operation, Prior { state, .. }: &Prior<Self>) -> Result<()> {
        let server = self.0.server(operation).await?;
        if self.find_own(operation, state).await?.is_none() {
            return state
                .claim
                .server
                .require_same(&server)
                .with_context(|| format!("cannot delete {}", Self::subject(state)));
        }
        let url = Self::url(state);
        let deleted = despite_hiccups(|| self.0.delete(operation, &url)).await;
        deleted.with_context(|| format!("cannot delete {}", Self::subject(state)))
    }
}
