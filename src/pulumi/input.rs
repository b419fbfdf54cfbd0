//! Typed inputs that still know where they stand, and what in them is unknown or secret.

use std::borrow::Cow;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::conform::Problem;
use super::path::Path;
use super::shape::{Declaration, Flag, ObjectType, Shape};
use super::value::Value;

/// One input. What is unknown in it reads as its type's default, so code that runs at preview asks [`Self::known`]
/// before it concludes anything from an empty value. By the time of a create or an update, all is known.
#[derive(Clone, Default)]
pub struct Input<T> {
    value: T,
    marks: Marks,
}

/// All that is known of an input but its value.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Marks {
    path: Path,
    is_given: bool,
    /// The unknown and the secret values that it holds or lies in.
    unknown: Vec<Path>,
    secret: Vec<Path>,
}

impl Marks {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// True also for an unknown, which may yet turn out absent.
    pub fn is_given(&self) -> bool {
        self.is_given
    }

    pub fn is_known(&self) -> bool {
        self.unknown.is_empty()
    }

    /// Whether nothing at all is known of it, not even whether it is given.
    pub fn is_wholly_unknown(&self) -> bool {
        self.unknown.iter().any(|unknown| self.path.starts_with(unknown))
    }

    pub fn is_surely_given(&self) -> bool {
        self.is_given && !self.is_wholly_unknown()
    }

    pub fn is_known_at(&self, path: &Path) -> bool {
        !self.unknown.iter().any(|unknown| unknown.overlaps(path))
    }

    pub fn holds_secret(&self) -> bool {
        !self.secret.is_empty()
    }

    pub fn holds_secret_at(&self, path: &Path) -> bool {
        self.secret.iter().any(|secret| secret.overlaps(path))
    }

    /// Whether the input itself is secret, as opposed to a part of it or the object that holds it.
    pub fn is_secret(&self) -> bool {
        self.secret.contains(&self.path)
    }
}

impl<T> Input<T> {
    pub fn marks(&self) -> &Marks {
        &self.marks
    }

    pub fn path(&self) -> &Path {
        &self.marks.path
    }

    pub fn known(&self) -> Option<&T> {
        self.marks.is_known().then_some(&self.value)
    }

    /// Where to report a mistake in one entry of a map. The keys of a secret map are secret too.
    pub fn path_of_entry(&self, key: &str) -> Path {
        if self.marks.is_secret() { self.path().clone() } else { self.path().key(key) }
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.path().clone(), message)
    }
}

impl<T: Serialize> Input<T> {
    /// The value with its secret marks, to be passed on.
    pub fn marked(&self) -> Value {
        let mut bag = Value::empty_object();
        bag.set(self.path(), Value::of(&self.value));
        self.marks.secret.iter().for_each(|path| bag.conceal(path));
        bag.remove(self.path()).unwrap_or_default()
    }
}

impl<T> Input<Option<T>> {
    /// Nothing if it is absent or wholly unknown.
    pub fn get(&self) -> Option<&T> {
        self.value.as_ref()
    }

    pub fn is_absent(&self) -> bool {
        self.value.is_none()
    }
}

impl<T> Input<Option<Vec<T>>> {
    pub fn items(&self) -> &[T] {
        self.value.as_deref().unwrap_or_default()
    }

    /// The items that are wholly known, with their paths.
    pub fn known_items(&self) -> impl Iterator<Item = (Path, &T)> {
        let items = self.items().iter().enumerate().map(|(index, item)| (self.path().index(index), item));
        items.filter(|(path, _)| self.marks.is_known_at(path))
    }
}

impl<T> Deref for Input<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// For a value that does not come from a program.
impl<T> From<T> for Input<T> {
    fn from(value: T) -> Self {
        Self { value, marks: Marks::default() }
    }
}

impl<T: Serialize> Serialize for Input<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

/// It reads only what [`Declaration::decode`] has prepared.
impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Input<T> {
    fn deserialize<D: serde::Deserializer<'de>>(prepared: D) -> Result<Self, D::Error> {
        let (value, marks) = <(Option<T>, Marks)>::deserialize(prepared)?;
        Ok(Self { value: value.unwrap_or_default(), marks })
    }
}

impl<T: JsonSchema> JsonSchema for Input<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        format!("Input<{}>", T::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = generator.subschema_for::<T>();
        schema.insert("x-tracked".to_owned(), true.into());
        schema
    }
}

impl Declaration {
    /// `bag` must have been conformed to this declaration, which must include that of `T`.
    pub fn decode<T: DeserializeOwned>(&self, bag: &Value) -> Result<T, Problem> {
        let unknown = bag.find(&|value| *value == Value::Unknown);
        let decoder = Decoder { declaration: self, bag, unknown, secret: bag.secret_paths() };
        serde_json::from_value(decoder.record(&self.root, &Path::default()))
            .map_err(|error| Problem::new(Path::default(), format!("the inputs cannot be read: {error}")))
    }
}

struct Decoder<'a> {
    declaration: &'a Declaration,
    bag: &'a Value,
    unknown: Vec<Path>,
    secret: Vec<Path>,
}

impl Decoder<'_> {
    fn record(&self, record: &ObjectType, at: &Path) -> Json {
        let fields = record.properties.iter().map(|(key, property)| {
            let path = at.key(key);
            let value = match self.tracked_record(&property.shape) {
                Some(record) if !property.nullable => self.record(record, &path),
                _ => self.value(&property.shape, &path),
            };
            (
                key.clone(),
                if property.is(Flag::Tracked) { Json::Array(vec![value, json!(self.marks(path))]) } else { value },
            )
        });
        Json::Object(fields.filter(|(_, value)| !value.is_null()).collect())
    }

    fn marks(&self, path: Path) -> Marks {
        let overlapping = |all: &[Path]| all.iter().filter(|other| other.overlaps(&path)).cloned().collect::<Vec<_>>();
        let (unknown, secret) = (overlapping(&self.unknown), overlapping(&self.secret));
        Marks { is_given: self.bag.get(&path).is_some() || !unknown.is_empty(), unknown, secret, path }
    }

    fn tracked_record(&self, shape: &Shape) -> Option<&ObjectType> {
        let Shape::Named(token) = shape else { return None };
        Some(&self.declaration.types[token])
            .filter(|record| record.properties.values().any(|one| one.is(Flag::Tracked)))
    }

    fn value(&self, shape: &Shape, at: &Path) -> Json {
        match (shape, self.bag.get(at).map(Value::revealed)) {
            (_, None | Some(Value::Unknown)) => Json::Null,
            (Shape::List(item), Some(Value::List(items))) => {
                (0..items.len()).map(|index| self.member(item, &at.index(index))).collect()
            }
            (Shape::Map(entry), Some(Value::Object(entries))) => {
                entries.keys().map(|key| (key.clone(), self.member(entry, &at.key(key)))).collect()
            }
            (Shape::Asset | Shape::Archive, Some(blob)) => prepared_blob(blob),
            (_, Some(value)) => {
                self.tracked_record(shape).map_or_else(|| value.to_json(), |record| self.record(record, at))
            }
        }
    }

    /// An unknown member of a list or a map keeps its place.
    fn member(&self, shape: &Shape, at: &Path) -> Json {
        match (self.tracked_record(shape), self.value(shape, at), shape) {
            (Some(record), Json::Null, _) => self.record(record, at),
            (_, Json::Null, Shape::String) => json!(""),
            (_, Json::Null, Shape::Map(_)) => json!({}),
            (_, value, _) => value,
        }
    }
}

fn prepared_blob(blob: &Value) -> Json {
    let (Value::Asset(fields) | Value::Archive(fields)) = blob.revealed() else { return json!({}) };
    let string = |key| fields.get(key).and_then(Value::as_str).filter(|string| !string.is_empty());
    let members = fields.get("assets").into_iter().flat_map(Value::entries);
    json!({
        "isArchive": matches!(blob.revealed(), Value::Archive(_)),
        "hash": string("hash"),
        "text": string("text"),
        "path": string("path"),
        "uri": string("uri"),
        "members": members.map(|(name, member)| (name.clone(), prepared_blob(member))).collect::<Json>(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize, JsonSchema)]
    struct Sample {
        kind: Input<String>,
        name: Input<Option<String>>,
        #[schemars(extend("default" = true))]
        running: Input<bool>,
        parts: Input<Option<Vec<Part>>>,
    }

    #[derive(Deserialize, JsonSchema)]
    struct Part {
        size: Input<Option<u32>>,
    }

    fn decoded(bag: Json, unknown: &str, secret: &str) -> Sample {
        let (declaration, mut bag) = (Declaration::of::<Sample>(), Value::from(bag));
        bag.set(&Path::parse(unknown).unwrap(), Value::Unknown);
        bag.conceal(&Path::parse(secret).unwrap());
        let conformed = declaration.conform(&bag);
        assert_eq!(conformed.problems, []);
        declaration.decode(&conformed.value).unwrap()
    }

    #[test]
    fn an_unknown_input_is_told_from_an_absent_one() {
        let sample = decoded(json!({"kind": "a"}), "name", "kind");
        assert_eq!((sample.name.known(), sample.name.marks().is_given()), (None, true));
        assert!(sample.parts.known().is_some_and(Option::is_none) && !sample.parts.marks().is_given());
        assert_eq!((sample.kind.as_str(), sample.kind.marks().is_secret(), *sample.running), ("a", true, true));
    }

    #[test]
    fn the_items_of_a_list_keep_their_places_and_their_marks() {
        let sample = decoded(json!({"kind": "a", "parts": [{}, {"size": 3}]}), "parts[0]", "parts[1]");
        let [first, second] = sample.parts.items() else { panic!("an item is missing") };
        assert!(first.size.marks().is_wholly_unknown() && !first.size.marks().holds_secret());
        assert_eq!((second.size.known(), second.size.marks().holds_secret()), (Some(&Some(3)), true));
        assert_eq!(second.size.problem("is odd").to_string(), "parts[1].size: is odd");
    }
}
