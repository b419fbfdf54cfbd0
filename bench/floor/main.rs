//! A provider whose one resource does nothing, which shows what a run costs in the engine and the program alone.
//! Its outputs are its inputs, or the JSON in `FLOOR_OUTPUTS`.

use std::sync::Arc;

use futures::future::BoxFuture;
use pulumi_resource_ready::pulumi::{
    self, Call, Diff, Failure, Handler, Handlers, NameSource, Path, Provider, Reason, Stored, Value,
};

struct Floor;

impl Provider for Floor {
    fn schema(&self) -> String {
        r#"{"name": "floor"}"#.to_owned()
    }

    fn check_config(&self, _: &Value) -> Vec<Reason> {
        Vec::new()
    }

    fn configure(&self, _: &Value) -> Result<Handlers, Reason> {
        Ok(Handlers::from([("floor:index:Nothing", Arc::new(Self) as Arc<dyn Handler>)]))
    }
}

impl Handler for Floor {
    fn check(&self, _: &str, _: &Value, inputs: &Value, _: &NameSource) -> (Value, Vec<Reason>) {
        (inputs.clone(), Vec::new())
    }

    fn validate_replacement(&self, _: Call, _: bool) -> BoxFuture<'_, Result<(), Reason>> {
        Box::pin(async { Ok(()) })
    }

    fn diff(&self, _: Call, _: Stored, _: Value) -> BoxFuture<'_, Result<Diff, Reason>> {
        Box::pin(async { Ok(Diff::default()) })
    }

    fn preview(&self, _: Call, _: Option<Stored>, inputs: Value, _: Vec<Path>) -> BoxFuture<'_, Result<Value, Reason>> {
        Box::pin(async { Ok(inputs) })
    }

    fn apply(&self, _: Call, _: Option<Stored>, inputs: Value, _: Vec<Path>) -> BoxFuture<'_, Result<Stored, Failure>> {
        let given = std::env::var("FLOOR_OUTPUTS").map(|text| text.parse::<serde_json::Value>().expect("JSON"));
        let outputs = given.map_or_else(|_| inputs.clone(), Value::from);
        Box::pin(async { Ok(Stored { id: "nothing".to_owned(), outputs, inputs }) })
    }

    fn refreshes_before_update(&self) -> bool {
        false
    }

    fn read(&self, _: Call, old: Stored) -> BoxFuture<'_, Result<Option<Stored>, Failure>> {
        Box::pin(async { Ok(Some(old)) })
    }

    fn delete(&self, _: Call, _: Stored) -> BoxFuture<'_, Result<(), Reason>> {
        Box::pin(async { Ok(()) })
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    pulumi::serve(Floor, std::env::args().next_back().as_deref()).await
}
