//! Checks arguments against an operation's schema, and undoes what clients do to them on the way:
//! values sent as JSON text, and absent ones sent as `null`. An error never quotes a value.

use std::fmt;

use serde_json::{Map, Value};

use crate::model::error::{Error, Result};
use crate::model::name::{label, nearest};

/// A schema, prepared for checking.
pub enum Shape {
    Object { fields: Vec<Field>, others: Option<Box<Shape>> },
    Array(Box<Shape>),
    Choice(Vec<String>),
    Text,
    Integer { min: i64, max: i64 },
    Number,
    Boolean,
    Any,
}

pub struct Field {
    pub name: String,
    pub shape: Shape,
    pub is_required: bool,
}

/// Where a value stands, built only into an error.
#[derive(Clone, Copy)]
enum Place<'a> {
    Root,
    Field(&'a Place<'a>, &'a str),
    Item(&'a Place<'a>, usize),
}

impl Shape {
    pub fn of(schema: &Value) -> Self {
        let texts = |list: &Value| -> Vec<String> {
            list.as_array().into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect()
        };
        match schema["type"].as_str() {
            Some("object") => {
                let (required, properties) = (texts(&schema["required"]), schema["properties"].as_object());
                let field = |(name, schema): (&String, &Value)| Field {
                    name: name.clone(),
                    shape: Self::of(schema),
                    is_required: required.contains(name),
                };
                let others = properties.is_none().then(|| Self::of(&schema["additionalProperties"]).into());
                Self::Object { fields: properties.into_iter().flatten().map(field).collect(), others }
            }
            Some("array") => Self::Array(Self::of(&schema["items"]).into()),
            Some("string") if schema.get("enum").is_some() => Self::Choice(texts(&schema["enum"])),
            Some("string") => Self::Text,
            Some("integer") => Self::Integer {
                min: schema["minimum"].as_i64().unwrap_or(i64::MIN),
                max: schema["maximum"].as_i64().unwrap_or(i64::MAX),
            },
            Some("number") => Self::Number,
            Some("boolean") => Self::Boolean,
            _ => Self::Any,
        }
    }

    pub fn normalize(&self, mut arguments: Value) -> Result<Map<String, Value>> {
        if arguments.is_null() {
            arguments = Map::new().into();
        }
        self.fit(&mut arguments, Place::Root)?;
        Ok(if let Value::Object(arguments) = arguments { arguments } else { Map::new() })
    }

    fn fit(&self, value: &mut Value, place: Place<'_>) -> Result<()> {
        if let (Value::String(text), false) = (&*value, matches!(self, Self::Text | Self::Choice(_) | Self::Any))
            && let Ok(parsed) = serde_json::from_str(text)
        {
            *value = parsed;
        }
        match (self, &mut *value) {
            (Self::Object { fields, others }, Value::Object(members)) => {
                return fit_members(fields, others.as_deref(), members, place);
            }
            (Self::Array(shape), Value::Array(items)) => {
                return items
                    .iter_mut()
                    .enumerate()
                    .try_for_each(|(index, item)| shape.fit(item, Place::Item(&place, index)));
            }
            (Self::Text, Value::String(_))
            | (Self::Number, Value::Number(_))
            | (Self::Boolean, Value::Bool(_))
            | (Self::Any, _) => {}
            (Self::Choice(choices), Value::String(text)) if choices.contains(text) => {}
            // A fraction is not taken for text, as its digits may not have survived parsing.
            (Self::Text, Value::Number(number)) if !number.is_f64() => *value = number.to_string().into(),
            (Self::Text, Value::Bool(flag)) => *value = flag.to_string().into(),
            (Self::Integer { min, max }, Value::Number(number)) => {
                let whole = number
                    .as_i64()
                    .or(number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 9e15).map(|it| it as i64));
                *value = whole.filter(|whole| (min..=max).contains(&whole)).ok_or_else(|| self.mismatch(place))?.into();
            }
            _ => return Err(self.mismatch(place)),
        }
        Ok(())
    }

    fn mismatch(&self, place: Place<'_>) -> Error {
        let expected = match self {
            Self::Object { .. } => "an object".into(),
            Self::Array(_) => "a list".into(),
            Self::Choice(choices) => format!("one of {}", choices.join(", ")),
            Self::Text | Self::Any => "a string".into(),
            Self::Integer { min: i64::MIN, .. } => "a whole number".into(),
            Self::Integer { min, max: i64::MAX } => format!("a whole number, {min} or more"),
            Self::Integer { min, max } => format!("a whole number from {min} to {max}"),
            Self::Number => "a number".into(),
            Self::Boolean => "true or false".into(),
        };
        Error::invalid(format!("`{place}` must be {expected}."))
    }
}

fn fit_members(
    fields: &[Field],
    others: Option<&Shape>,
    members: &mut Map<String, Value>,
    place: Place<'_>,
) -> Result<()> {
    let field = |name: &str| fields.iter().find(|field| field.name == name);
    members.retain(|_, value| !value.is_null());
    if let Place::Root = place {
        // Routes call `service` by the name `serviceId`, and so may a caller.
        let is_alias = |name: &&String| {
            field(name).is_none()
                && name.strip_suffix("Id").is_some_and(|short| field(short).is_some() && !members.contains_key(short))
        };
        for alias in members.keys().filter(is_alias).cloned().collect::<Vec<_>>() {
            members.remove(&alias).map(|value| members.insert(alias[..alias.len() - 2].into(), value));
        }
        // Some models fill every optional argument in, with nothing.
        members
            .retain(|name, value| *value != "" || name == "value" || field(name).is_none_or(|field| field.is_required));
    }
    for (name, value) in members.iter_mut() {
        let Some(shape) = field(name).map(|field| &field.shape).or(others) else {
            let hint = match nearest(name, fields.iter().map(|field| (&field.name, &field.name)), 1).pop() {
                Some(near) => format!("Did you mean `{near}`?"),
                None => {
                    format!("Known: {}.", fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", "))
                }
            };
            return Err(Error::invalid(format!("Unknown argument `{}`. {hint}", Place::Field(&place, name))));
        };
        shape.fit(value, Place::Field(&place, name))?;
    }
    match fields.iter().find(|field| field.is_required && !members.contains_key(&field.name)) {
        Some(missing) => Err(Error::invalid(format!("`{}` is required.", Place::Field(&place, &missing.name)))),
        None => Ok(()),
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => f.write_str("arguments"),
            Self::Field(Self::Root, name) => f.write_str(&label(name)),
            Self::Field(parent, name) => write!(f, "{parent}.{}", label(name)),
            Self::Item(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}
