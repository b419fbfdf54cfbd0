//! What a Rust type declares about its properties, read from its schemars schema.
//!
//! A field adds what JSON Schema lacks with `#[schemars(extend(..))]`: `x-replaces`, `x-secret`, `x-blob` and
//! `x-csharp-name`. A nested struct is renamed to its Pulumi token. A type that Pulumi cannot express is a
//! mistake in our code and panics, which the test of the committed schema catches.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::Value as Json;

use super::Path;

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Bool,
    Integer {
        min: Option<i64>,
        max: Option<i64>,
    },
    Number,
    Text,
    /// One of these words. It is plain text in the SDKs, where an enum would cost an import for each.
    Choice(Vec<String>),
    Any,
    Asset,
    Archive,
    List(Box<Shape>),
    Map(Box<Shape>),
    /// A record among the declaration's `types`.
    Named(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Property {
    pub shape: Shape,
    pub description: String,
    pub required: bool,
    pub default: Option<Json>,
    pub replaces: bool,
    pub secret: bool,
    pub csharp_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub description: String,
    pub properties: BTreeMap<String, Property>,
}

/// A property bag's record, with the records that it refers to.
#[derive(Clone, Debug, Default)]
pub struct Declaration {
    pub(super) root: Record,
    pub(super) types: BTreeMap<String, Record>,
}

impl Declaration {
    pub fn of<T: JsonSchema>() -> Self {
        let schema = schemars::schema_for!(T).to_value();
        let types = schema["$defs"].as_object().into_iter().flatten();
        Self { root: record(&schema), types: types.map(|(token, schema)| (token.clone(), record(schema))).collect() }
    }

    /// Adds the other's properties. Where both have one, the other's stands.
    pub fn and(mut self, other: Self) -> Self {
        self.root.properties.extend(other.root.properties);
        self.types.extend(other.types);
        self
    }

    /// The same properties as outputs, among which one that has a default is always there.
    pub fn as_outputs(&self) -> Self {
        let mut outputs = self.clone();
        for property in outputs.root.properties.values_mut() {
            property.required |= property.default.take().is_some();
            property.replaces = false;
        }
        outputs
    }

    pub fn without(mut self, keys: &[&str]) -> Self {
        self.root.properties.retain(|key, _| !keys.contains(&key.as_str()));
        self
    }

    pub fn requiring(mut self, key: &str) -> Self {
        self.root.properties.entry(key.to_owned()).and_modify(|property| property.required = true);
        self
    }

    pub fn has(&self, key: &str) -> bool {
        self.root.properties.contains_key(key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.root.properties.keys().map(String::as_str)
    }

    pub fn replacing_paths(&self) -> Vec<Path> {
        self.paths_where(&self.root, &Path::default(), |property| property.replaces)
    }

    pub fn secret_paths(&self) -> Vec<Path> {
        self.paths_where(&self.root, &Path::default(), |property| property.secret)
    }

    fn paths_where(&self, record: &Record, at: &Path, test: fn(&Property) -> bool) -> Vec<Path> {
        let paths = record.properties.iter().flat_map(|(key, property)| match &property.shape {
            _ if test(property) => vec![at.key(key)],
            Shape::Named(token) => self.paths_where(&self.types[token], &at.key(key), test),
            _ => Vec::new(),
        });
        paths.collect()
    }
}

fn record(schema: &Json) -> Record {
    assert_eq!(schema["type"], "object", "only a struct can be a named type: {schema}");
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    let properties = schema["properties"].as_object().into_iter().flatten().map(|(key, field)| {
        let property = Property {
            shape: shape(field),
            description: description(field),
            required: required.contains(&key.as_str().into()),
            // Pulumi has defaults for scalars only, and an empty one needs no saying.
            default: field.get("default").filter(|value| is_worth_stating(value)).cloned(),
            replaces: field["x-replaces"] == true,
            secret: field["x-secret"] == true,
            csharp_name: field["x-csharp-name"].as_str().map(str::to_owned),
        };
        (key.clone(), property)
    });
    Record { description: description(schema), properties: properties.collect() }
}

fn is_worth_stating(default: &Json) -> bool {
    *default == true || default.is_number() || default.as_str().is_some_and(|text| !text.is_empty())
}

/// A doc comment without the line breaks that only keep the source narrow.
fn description(schema: &Json) -> String {
    let paragraphs = schema["description"].as_str().unwrap_or_default().split("\n\n");
    paragraphs.map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n\n")
}

fn shape(schema: &Json) -> Shape {
    if let Some(reference) = schema["$ref"].as_str() {
        return Shape::Named(reference.trim_start_matches("#/$defs/").to_owned());
    }
    if let Some([inner, null]) = schema["anyOf"].as_array().map(Vec::as_slice)
        && null["type"] == "null"
    {
        return shape(inner);
    }
    match schema["x-blob"].as_str() {
        Some("asset") => return Shape::Asset,
        Some(_) => return Shape::Archive,
        None => {}
    }
    if let Some(words) = schema["enum"].as_array() {
        return Shape::Choice(words.iter().filter_map(Json::as_str).map(str::to_owned).collect());
    }
    let type_name = match &schema["type"] {
        Json::Array(names) if names.len() == 2 && names[1] == "null" => names[0].as_str(),
        Json::Array(_) => panic!("Pulumi has no type for {schema}"),
        name => name.as_str(),
    };
    match type_name {
        Some("boolean") => Shape::Bool,
        Some("integer") => Shape::Integer { min: schema["minimum"].as_i64(), max: schema["maximum"].as_i64() },
        Some("number") => Shape::Number,
        Some("string") => Shape::Text,
        Some("array") => Shape::List(Box::new(shape(&schema["items"]))),
        Some("object") if schema.get("properties").is_none() => {
            Shape::Map(Box::new(shape(&schema["additionalProperties"])))
        }
        None if ["anyOf", "oneOf", "allOf"].iter().all(|key| schema.get(key).is_none()) => Shape::Any,
        _ => panic!("Pulumi has no type for {schema}"),
    }
}
