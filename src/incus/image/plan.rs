//! What is known of an image before anything is written.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::catalog::Catalog;
use super::files::Files;
use super::inputs::{Inputs, Outputs};
use super::state::State;
use crate::incus::client::Incus;
use crate::incus::image_source::ImageSource;
use crate::lifecycle::{
    Check, Container, Description, Forecast, Nesting, Objections, Operation, Plan, Prior, Rehearsal,
};
use crate::pulumi::{Change, Declaration, Diff, Value};

pub struct Image(pub Arc<Incus>);

impl Image {
    pub(super) fn catalog<'a>(&'a self, operation: &'a Operation, project: &str) -> Catalog<'a> {
        Catalog { incus: &self.0, operation, project: project.to_owned() }
    }
}

impl Plan for Image {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn description(&self) -> Description {
        Description {
            token: "ready:incus:Image",
            inputs: Declaration::of::<Inputs>(),
            outputs: Declaration::of::<Outputs>(),
            naming: None,
            readiness: None,
            detects_drift: false,
        }
    }

    fn check(inputs: &Inputs, check: &mut Check) {
        inputs.check(check);
    }

    fn diff(old: &Prior<Self>, new: &Inputs, diff: &mut Diff) -> Result<()> {
        if new.project.get().is_none_or(|project| *project == old.state.project) {
            diff.update_in_place(new.project.path());
        }
        // The server cannot tell where an image came from, so after an import the program only fills that in.
        if old.is_fresh_import {
            let paths =
                new.origins().map(|input| input.path()).into_iter().chain([new.r#type.path(), new.triggers.path()]);
            paths.for_each(|path| diff.update_in_place(path));
        }
        // A file that is missing here, as on another machine, is no change.
        let touched = Files::of(new).filter(|files| files.stamp().is_ok_and(|stamp| Some(stamp) != old.state.files));
        let contents = touched.and_then(|files| files.fingerprint().ok());
        if contents.zip(old.state.fingerprint.as_ref()).is_some_and(|(contents, live)| contents != *live) {
            diff.changes.entry(new.file.path().clone()).or_insert(Change::Updated);
            diff.replace_for(new.file.path());
        }
        Ok(())
    }

    async fn preview(
        &self,
        _: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        forecast: &mut Forecast<'_>,
    ) -> Result<()> {
        if old.is_some_and(|(old, _)| old.unfinished.is_none()) {
            forecast.keep("fingerprint");
            if !new.project.marks().is_given() {
                forecast.keep("project");
            }
        }
        Ok(())
    }

    async fn rehearse(
        &self,
        operation: &Operation,
        Rehearsal { inputs, old, replaced, .. }: &Rehearsal<'_, Self>,
        objections: &mut Objections,
    ) -> Result<()> {
        let Some(given) = inputs.project.known() else { return Ok(()) };
        let project = self.0.project(given.as_deref(), old.map(|old| &old.state.project))?;
        if objections.note_missing(self.0.require_project(operation, project).await)?.is_none() {
            return Ok(());
        }
        let catalog = self.catalog(operation, project);
        let had = |name: &String| old.is_some_and(|old| old.inputs.aliases.items().contains(name));
        let replaced_token = replaced.as_ref().and_then(|old| old.token.as_deref());
        for (at, name) in inputs.aliases.known_items().filter(|(_, name)| !had(name)) {
            if catalog.foreign_alias(name, replaced_token.as_slice()).await?.is_some() {
                operation.warn(format!("{at}: {name} already exists, so `up` fails unless it names this very image"));
            }
        }
        if old.is_some() {
            return Ok(());
        }
        if let Some(Err(error)) = Files::of(inputs).map(|files| files.stamp()) {
            objections.doubt(error, &[]);
        } else if let Some(name) = inputs.instance.get() {
            objections.note_missing(catalog.check_publishable(name).await.context("instance"))?;
        } else if let Some(source) = inputs.source.get() {
            objections.note_missing(
                ImageSource::rehearse(&self.0, operation, project, Some(source)).await?.context("source"),
            )?;
        }
        Ok(())
    }

    fn nesting(&self, _: &Inputs, state: Option<&State>) -> Nesting {
        let project = Container::named("project", state.map(|state| &state.project));
        Nesting { inside: Vec::from_iter(project), ..Nesting::default() }
    }

    fn conceal(_: Option<&State>, _: &Value, _: &mut Value) {}
}
