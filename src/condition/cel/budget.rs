//! Bounds the work of an expression. Only loops can multiply it, so each pays for its range before it starts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cel::common::ast::{CallExpr, Expr};
use cel::{Context, ExecutionError, IdedExpr, Value};
use serde_json::Value as Json;

use super::children;

/// No program can spell this name.
const CHARGE: &str = "@charge";
/// Enough for about 100,000 turns over a small object, or 5,000 over one of 1 MiB.
const TOTAL: usize = 40_000_000;
const PER_TURN: usize = 400;
/// A turn may walk the whole object, as in `a.all(x, x in b)`.
const OBJECT_BYTES_PER_UNIT: usize = 200;
/// For each byte in the range, which bounds how far `map` can make a value grow.
const PER_BYTE: usize = 8;

pub fn meter(expression: &mut IdedExpr) {
    children(expression).into_iter().for_each(meter);
    if let Expr::Comprehension(each) = &mut expression.expr {
        let args = vec![std::mem::take(&mut each.iter_range)];
        each.iter_range.expr = Expr::Call(CallExpr { func_name: CHARGE.to_owned(), target: None, args });
    }
}

#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicUsize>);

impl Budget {
    pub fn install(context: &mut Context, object: &Json) -> Self {
        let (budget, per_turn) = (Self::default(), PER_TURN + object.to_string().len() / OBJECT_BYTES_PER_UNIT);
        let payer = budget.clone();
        let added = context.add_function(CHARGE, move |range: Value| {
            let turns = match &range {
                Value::List(items) => items.len(),
                Value::Map(map) => map.map.len(),
                _ => 0,
            };
            payer.0.fetch_add((turns * per_turn + size(&range) * PER_BYTE).min(TOTAL + 1), Ordering::Relaxed);
            if payer.is_spent() { Err(ExecutionError::function_error(CHARGE, "too costly")) } else { Ok(range) }
        });
        debug_assert!(added.is_ok());
        budget
    }

    pub fn is_spent(&self) -> bool {
        self.0.load(Ordering::Relaxed) > TOTAL
    }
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
