//! What a `Wait` takes and gives.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::kubernetes::watch::{Query, Selection};
use crate::kubernetes::{locator, object};
use crate::lifecycle::{Check, Checkable};
use crate::pulumi::Input;
use crate::waiter::Timing;

/// Waits for Kubernetes objects that something else made, such as Helm, an operator or another provider. It
/// never writes or deletes. It waits when it is created and when an input changes. An object or a kind that
/// is absent is not ready yet; without `readyConditions`, it is enough to exist.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// The objects' API group and version, such as `apps/v1`.
    pub api_version: Input<String>,
    /// The objects' kind, such as `Deployment`.
    pub kind: Input<String>,
    /// The objects' namespace. The default is the provider's `kubeNamespace`, and else the context's.
    pub namespace: Input<Option<String>>,
    /// The one object to wait for. Give either this or selectors.
    pub name: Input<Option<String>>,
    /// Selects objects by their labels, such as `app=web,tier!=cache`. All of them must be ready.
    pub label_selector: Input<Option<String>>,
    /// Selects objects by their fields, such as `reason=Issued`. All of them must be ready.
    pub field_selector: Input<Option<String>>,
    /// Whether to select every object of the kind, with no selector. All of them must be ready.
    pub all: Input<Option<bool>>,
    /// With selectors or `all`: how many objects there must at least be, by default one. Those being deleted do not count.
    #[schemars(range(min = 1))]
    pub min_count: Input<Option<u32>>,
    /// With selectors or `all`: whether to select objects in every namespace.
    pub all_namespaces: Input<Option<bool>>,
    /// Whether to wait until no such object is left. One that is terminating still counts. Without a name or a selector,
    /// it waits until none of the kind is left.
    pub absent: Input<Option<bool>>,
    #[serde(flatten)]
    pub timing: Timing,
    /// Whether the outputs `object` and `objects` hold the objects. Leaving them out keeps large ones from filling the
    /// state. The default is true.
    pub store_object: Input<Option<bool>>,
    /// Whether to trust a status although its `observedGeneration` is behind the object's generation.
    #[schemars(extend("default" = false))]
    pub ignore_observed_generation: Input<bool>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The objects as they were when they passed, sorted by namespace and name.
    #[schemars(extend("x-observed" = true))]
    objects: Vec<Json>,
    /// The first of `objects`.
    #[schemars(extend("x-observed" = true))]
    object: Option<Json>,
    /// The status of the first object.
    #[schemars(extend("x-observed" = true))]
    status: Option<Json>,
    /// If the first object is a Secret: its entries that are UTF-8, decoded.
    #[schemars(extend("x-secret" = true, "x-observed" = true))]
    secret_data: Option<BTreeMap<String, String>>,
}

impl Inputs {
    pub fn is_absent(&self) -> bool {
        *self.absent == Some(true)
    }

    pub fn spans_namespaces(&self) -> bool {
        *self.all_namespaces == Some(true)
    }

    pub fn query(&self, namespace: &str) -> Query {
        Query {
            api_version: self.api_version.to_string(),
            kind: self.kind.to_string(),
            namespace: (!self.spans_namespaces()).then(|| namespace.to_owned()),
            name: self.name.get().cloned(),
            label_selector: self.label_selector.get().cloned(),
            field_selector: self.field_selector.get().cloned(),
            takes_any_version: false,
        }
    }

    pub fn subject(&self) -> String {
        let selectors: Vec<_> =
            [&self.label_selector, &self.field_selector].into_iter().filter_map(Input::get).cloned().collect();
        match self.name.get() {
            Some(name) => format!("{} {name}", *self.kind),
            None if selectors.is_empty() => format!("every {}", *self.kind),
            None => format!("{} with {}", *self.kind, selectors.join(",")),
        }
    }
}

impl Outputs {
    pub fn of(selection: &Selection) -> Self {
        let living = selection.objects().filter(|live| !object::is_terminating(live));
        let objects: Vec<_> = living.map(object::for_output).collect();
        let first = objects.first();
        Self {
            object: first.cloned(),
            status: first.and_then(|first| first.get("status")).cloned(),
            secret_data: first.and_then(object::secret_data),
            objects,
        }
    }
}

impl Checkable for Inputs {
    fn check(&self, check: &mut Check) {
        locator::check(&self.api_version, &self.kind, [&self.namespace, &self.name], check);
        let selectors = [&self.label_selector, &self.field_selector];
        for selector in selectors.into_iter().filter(|input| input.get().is_some_and(|given| given.trim().is_empty())) {
            check.refuse(selector, "must not be empty, which would select every object");
        }
        if self.name.is_some() {
            let others = selectors.map(Input::marks).into_iter().chain([self.min_count.marks()]);
            for other in others.filter(|other| other.is_surely_given()) {
                check.refuse_at(other.path().clone(), "does not go with name");
            }
        } else if !selectors.into_iter().chain([&self.name]).any(|input| input.marks().is_given())
            && [&self.absent, &self.all].iter().all(|flag| flag.known().is_some_and(|flag| *flag != Some(true)))
        {
            check.refuse(&self.name, "is required, unless labelSelector or fieldSelector is given, or all is set");
        }
        if *self.all == Some(true) {
            for other in selectors.into_iter().chain([&self.name]).filter(|other| other.is_some()) {
                check.refuse(other, "does not go with all, which selects every object of the kind");
            }
        }
        if self.spans_namespaces() {
            for other in [&self.name, &self.namespace].into_iter().filter(|other| other.is_some()) {
                check.refuse(other, "does not go with allNamespaces, which is for selectors in every namespace");
            }
        }
        if self.is_absent() {
            check.refuse_ready_conditions("do not go with absent, which waits until there is no object to test");
            self.min_count.inspect(|_| check.refuse(&self.min_count, "does not go with absent"));
        }
        self.timing.check(check);
    }
}
