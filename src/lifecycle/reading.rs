//! The engine's Read, which is a refresh or an import.

use anyhow::Result;

use super::{Absence, Adapter, Found, Operation, Prior, Refreshed, Resource, planning, private};
use crate::pulumi::{Handler, Path, Stored, Value};

impl<R: Resource> Adapter<R> {
    /// Gives the resource and why it is unfinished, or nothing if it is gone.
    pub(super) async fn refresh_or_import(
        &self,
        operation: &Operation,
        stored: &Stored,
    ) -> Result<Option<(Stored, Option<String>)>> {
        if !private::is_present(&stored.outputs) {
            return Ok(Some((self.import(operation, &stored.id).await?, None)));
        }
        let old = Prior::<R>::open(stored)?;
        let refreshed = match self.resource.refresh(operation, &old).await {
            // The read before every `up` must not block the rest of the stack, or a change of our configuration.
            Err(error) if self.refreshes_before_update() && R::is_unreachable(&error) => {
                operation.warn(format!("not refreshed: {error:#}"));
                Refreshed::Unseen(old.state.clone())
            }
            result => result?,
        };
        let state = match refreshed {
            Refreshed::Absent(server) if old.home.absence_from(&server) == Absence::Gone => return Ok(None),
            // The next update decides: a refresh runs with the provider's stored configuration, and failing would
            // keep that from being changed.
            Refreshed::Absent(server) => {
                operation.warn(format!("not refreshed: {}", old.home.contrast(&server)));
                let mut state = old.state;
                // So that Diff sees a move although the new server has the old one's address.
                if server.endpoint == old.home.endpoint {
                    R::home(&mut state).endpoint.clear();
                }
                state
            }
            Refreshed::Unseen(state) => state,
            // The engine keeps no inputs for what `.get()` has read, so they come from the object again.
            Refreshed::Here(_) if old.inputs.entries().next().is_none() => {
                return Ok(Some((self.import(operation, &old.id).await?, None)));
            }
            // A failed update may have written secrets that the stored inputs know nothing of.
            Refreshed::Here(found) if old.unfinished.is_some() && private::is_secret(&old.outputs) => found.state,
            Refreshed::Here(Found { mut inputs, outputs, state }) => {
                old.inputs.secret_paths().iter().for_each(|path| inputs.conceal(path));
                conceal_moved_secrets(&mut inputs, &old.inputs);
                let (computed, unfinished) = (Value::of(&outputs), old.unfinished.clone());
                let (earlier, redactor) = (Some(&old.outputs), operation.redactor());
                let outputs = self.outputs.compose::<R>(&inputs, &computed, earlier, &state, unfinished, redactor);
                return Ok(Some((Stored { id: old.id, inputs, outputs }, old.unfinished)));
            }
        };
        let (mut kept, is_secret) = (stored.clone(), private::is_secret(&stored.outputs));
        private::store(&mut kept.outputs, &state, old.unfinished.clone(), self.outputs.detects_drift, is_secret);
        Ok(Some((kept, old.unfinished)))
    }

    async fn import(&self, operation: &Operation, id: &str) -> Result<Stored> {
        let Found { inputs, outputs, state } = self.resource.import(operation, id).await?;
        let inputs = planning::check(&*self.resource, &self.inputs, &inputs, None).inputs;
        let redactor = operation.redactor().clone().with_secrets_of(&inputs);
        let outputs = self.outputs.compose::<R>(&inputs, &Value::of(&outputs), None, &state, None, &redactor);
        Ok(Stored { id: id.to_owned(), inputs, outputs })
    }
}

/// In a list that has drifted, a secret may now stand at any index.
fn conceal_moved_secrets(inputs: &mut Value, old_inputs: &Value) {
    for list in old_inputs.secret_paths().iter().map(Path::up_to_first_list) {
        if inputs.get(&list).map(Value::to_json) != old_inputs.get(&list).map(Value::to_json) {
            inputs.conceal(&list);
        }
    }
}
