//! Makes an expression pay for its work. Only loops can multiply it, so each pays for its range before it starts.

use std::sync::Arc;

use cel::common::ast::{CallExpr, Expr};
use cel::{Context, ExecutionError, IdedExpr, Value};
use serde_json::Value as Json;

use super::tree::children;
use crate::condition::{cost, pattern};

/// No program can spell these names.
const CHARGE: &str = "@charge";
const MATCHES: &str = "@matches";
/// This allows about 100,000 turns over a small object, or 5,000 over one of 1 MiB.
const PER_TURN: usize = 400;
/// A turn may walk the whole object, as in `a.all(x, x in b)`.
const OBJECT_BYTES_PER_UNIT: usize = 200;
/// For each byte in the range, which bounds how far `map` can make a value grow.
const PER_BYTE: usize = 8;

pub fn meter(expression: &mut IdedExpr) {
    children(expression).into_iter().for_each(meter);
    match &mut expression.expr {
        Expr::Comprehension(each) => {
            let args = vec![std::mem::take(&mut each.iter_range)];
            each.iter_range.expr = Expr::Call(CallExpr { func_name: CHARGE.to_owned(), target: None, args });
        }
        // The library's own compiles the pattern anew in each turn.
        Expr::Call(call) if call.func_name == "matches" => {
            call.args.splice(..0, call.target.take().map(|text| *text));
            MATCHES.clone_into(&mut call.func_name);
        }
        _ => {}
    }
}

/// Adds the functions that [`meter`] has put in.
pub fn install(context: &mut Context, object: &Json) {
    let per_turn = PER_TURN + object.to_string().len() / OBJECT_BYTES_PER_UNIT;
    let charge = move |range: Value| {
        let turns = match &range {
            Value::List(items) => items.len(),
            Value::Map(map) => map.map.len(),
            _ => 0,
        };
        let is_paid = cost::pay(turns * per_turn + size(&range) * PER_BYTE);
        is_paid.then_some(range).ok_or_else(|| ExecutionError::function_error(CHARGE, "too costly"))
    };
    let matches = |text: Arc<String>, pattern: Arc<String>| {
        pattern::search(&pattern, &text).map_err(|cause| ExecutionError::function_error("matches", cause))
    };
    let added = [context.add_function(CHARGE, charge), context.add_function(MATCHES, matches)];
    debug_assert!(added.iter().all(Result::is_ok));
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::List(items) => items.iter().map(size).sum(),
        Value::Map(map) => map.map.values().map(size).sum(),
        Value::String(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        _ => 0,
    }
}
