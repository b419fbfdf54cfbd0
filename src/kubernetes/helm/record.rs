//! One revision of a release, as its Secret holds it. The chart's values are in there too, so no error quotes any of it.

use std::io::{BufReader, Read};

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value as Json;

const LARGEST_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
pub struct StoredRelease {
    #[serde(default)]
    pub manifest: String,
    pub info: Info,
    pub hooks: Option<Vec<Hook>>,
    /// Flux can store a release in another namespace than this one, which its objects are in.
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub chart: Chart,
    /// The values that were given, without the chart's defaults.
    #[serde(default)]
    pub config: Json,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub manifest: String,
    pub events: Vec<String>,
    pub last_run: HookRun,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HookRun {
    pub phase: String,
}

#[derive(Default, Deserialize)]
pub struct Chart {
    #[serde(default)]
    pub metadata: Versions,
}

/// As in `Chart.yaml`.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Versions {
    pub version: Option<String>,
    pub app_version: Option<String>,
}

impl Versions {
    /// Says which of these, if it is given, differs from the `deployed` one.
    pub fn unmet_by(&self, deployed: &Self) -> Option<String> {
        let pairs = [
            ("chartVersion", &self.version, &deployed.version),
            ("appVersion", &self.app_version, &deployed.app_version),
        ];
        pairs.into_iter().find_map(|(input, wanted, has)| {
            let (wanted, has) = (wanted.as_deref()?, has.as_deref().unwrap_or_default());
            (wanted != has).then(|| format!("has the {input} {has:?}, and not yet {wanted:?}"))
        })
    }
}

#[derive(Deserialize)]
pub struct Info {
    /// Helm's own words on how the revision ended.
    #[serde(default)]
    pub description: String,
}

impl StoredRelease {
    /// Where its objects are. `own` is the namespace of its Secret.
    pub fn namespace_or<'a>(&'a self, own: &'a str) -> &'a str {
        if self.namespace.is_empty() { own } else { &self.namespace }
    }

    pub fn of(secret: &Json) -> Result<Self> {
        // Helm's own base64 lies under the Secret's.
        let decode = || STANDARD.decode(STANDARD.decode(secret["data"]["release"].as_str()?).ok()?).ok();
        let compressed = decode().context("its Secret does not hold a release in base64")?;
        serde_json::from_reader(BufReader::new(GzDecoder::new(&compressed[..]).take(LARGEST_BYTES)))
            .map_err(|_| anyhow!("its Secret does not hold a release as gzipped JSON of at most 64 MiB"))
    }
}
