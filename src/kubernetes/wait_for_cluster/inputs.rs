//! What a `WaitForCluster` takes and gives, and the mistakes in it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::access::Permission;
use super::{admission, login};
use crate::kubernetes::client::is_inline_kubeconfig;
use crate::lifecycle::{Check, Checkable};
use crate::pulumi::Input;
use crate::waiter::{Cadence, Repetition};

/// Waits until a new cluster can be used: its API server is ready and accepts the credentials, and `nodes`, `can` and
/// `accepts` all hold at the same time. An unknown name, a refused port, 401 and 403 mean "not yet". It makes nothing,
/// and a preview does not connect. Give its output `kubeconfig` to a provider, whose resources then wait for it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// The path of a kubeconfig, its text, or the same as an object. The last two are kept secret. The default is the
    /// provider's.
    #[schemars(extend("x-or-object" = true, "x-input-only" = true))]
    pub kubeconfig: Input<Option<String>>,
    /// The context to use. The default is the kubeconfig's current one, or the provider's `kubeContext` if the
    /// kubeconfig is the provider's.
    pub context: Input<Option<String>>,
    /// How many nodes must at least be Ready.
    pub nodes: Input<Option<u32>>,
    /// What the kubeconfig's user must be allowed to do.
    pub can: Input<Option<Vec<Permission>>>,
    /// Objects whose creation must pass a dry run, which proves that their CRD is served and that their webhooks answer.
    /// They need no name.
    pub accepts: Input<Option<Vec<Json>>>,
    #[serde(flatten)]
    pub cadence: Cadence,
    #[serde(flatten)]
    pub repetition: Repetition,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Outputs {
    /// The text of a kubeconfig that has only the chosen context, for a provider to take.
    #[schemars(extend("x-observed" = true, "x-secret" = true))]
    pub kubeconfig: String,
    /// What the conditions see: the API server's `version`, such as `v1.34.3`.
    #[schemars(extend("x-observed" = true))]
    pub status: Json,
}

impl Inputs {
    /// A file is read only at the wait, because the same run may write it.
    fn check_kubeconfig(&self, check: &mut Check) {
        // Falling back to the user's own cluster would be the worst reading of an output that came out empty.
        for input in [&self.kubeconfig, &self.context] {
            if input.get().is_some_and(|given| given.trim().is_empty()) {
                return check.refuse(input, "must not be empty");
            }
        }
        if let Some(text) = self.kubeconfig.get().filter(|given| is_inline_kubeconfig(given))
            && let Some(context) = self.context.known()
            && let Err(error) = login::check_text(text, context.as_deref())
        {
            check.refuse_at(Default::default(), format!("{error:#}"));
        }
    }
}

impl Checkable for Inputs {
    fn check(&self, check: &mut Check) {
        if self.kubeconfig.get().is_some_and(|given| is_inline_kubeconfig(given)) {
            check.conceal(self.kubeconfig.path().clone());
        }
        self.check_kubeconfig(check);
        self.can.items().iter().for_each(|permission| permission.check(check));
        admission::check(&self.accepts, check);
        self.cadence.check(check);
    }
}
